#include "architectures/expected.h"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <set>

#include "architectures/names.h"
#include "architectures/table.h"
#include "core/fail.h"
#include "core/text.h"
#include "passes/loaded_names.h"
#include "passes/shared_weights.h"

namespace tenfold::architectures {
namespace {

bool mentions(std::string_view name, std::string_view part) {
  return name.find(part) != std::string_view::npos;
}

/// transformers 5 holds a layer's experts in two tensors, and loads them in either form.
bool has_fused_experts(const Archive& weights) {
  return std::ranges::any_of(weights, [](const Archive::Entry& entry) {
    return entry.name.ends_with(".experts.gate_up_proj");
  });
}

std::optional<Description> describe_language_model(const Config& config) try {
  for (const Value& name : config.list("architectures")) {
    const std::string text = to_json(name);
    if (!mentions(text, "ForCausalLM") && !mentions(text, "LMHeadModel") &&
        !mentions(text, "ForConditionalGeneration"))
      return std::nullopt;
  }
  // A model with code of its own may reuse a family's name.
  return config.find("auto_map") == nullptr || config.text("model_type") == "phi3"
             ? std::optional(describe(config))
             : std::nullopt;
} catch (const Error&) {
  return std::nullopt;  // The family is not known, or the model is a variant that llama.cpp lacks.
}

void expect_experts(ExpectedWeights& expected, const Module& module, const Archive& given,
                    bool are_fused) {
  const Shape& shape = module.shape;
  const std::string parent = module.source.substr(0, module.source.find('*'));
  if (are_fused && module.target.ends_with("down_exps"))
    expected.weights[parent + "down_proj"] = {shape};
  if (are_fused && module.target.ends_with("gate_exps"))
    expected.weights[parent + "gate_up_proj"] = {{shape[0], 2 * shape[1], shape[2]}};
  for (std::uint64_t i = 0;
       !are_fused && i < shape[0] && expected.weights.size() <= 2 * given.size() + 1000; ++i)
    expected.weights[expert_name(module, i)] = {{shape[1], shape[2]}};
}

/// A model is loaded with or without its class's prefix. A multimodal one has its parts under
/// "model." in memory, and beside each other in files.
std::string without_prefix(std::string name, const Config& config) {
  const auto drop = [&](const std::string& start) {
    if (name.starts_with(start)) name.erase(0, start.size());
  };
  drop(config.text("model_type") + '.');
  drop("transformer.");
  if (config.find("vision_config") == nullptr && config.find("audio_config") == nullptr)
    return name;
  for (const char* start : {"model.", "language_model.model.", "language_model."}) drop(start);
  return name;
}

/// The branch of a checkpoint under which most of the missing weights are; empty if there is none.
std::string branch_with(const std::vector<std::string>& missing,
                        const std::vector<std::string>& unknown) {
  const std::set<std::string_view> wanted(missing.begin(), missing.end());
  std::map<std::string_view, std::size_t> counts;
  for (const std::string_view name : unknown) {
    for (std::size_t dot = 0; (dot = name.find('.', dot + 1)) != std::string_view::npos;)
      counts[name.substr(0, dot)] += wanted.count(name.substr(dot + 1));
  }
  const auto best = std::ranges::max_element(counts, {}, &decltype(counts)::value_type::second);
  return best != counts.end() && 2 * best->second > missing.size() ? std::string(best->first) : "";
}

[[noreturn]] void refuse_names(const Archive& given, const std::vector<std::string>& missing,
                               const std::vector<std::string>& unknown) {
  std::vector<std::string> faults;
  if (!missing.empty()) faults.push_back("they lack " + quote_some(missing));
  if (!unknown.empty()) faults.push_back("it has no place for " + quote_some(unknown));
  Error error = make_error(ErrorKind::invalid_argument, "the tensors do not fit this model: {}",
                           fmt::join(faults, ", and "));
  std::vector<std::string> names;
  for (const auto& entry : given) names.push_back(entry.name);
  if (const std::string branch = branch_with(missing, names); !branch.empty()) {
    error.suggest("; pass {}", {{"select", branch}});
  } else if (!unknown.empty()) {
    error.suggest("; pass {} or {}", {{"rename"}, {"exclude"}});
  }
  throw Error(error);
}

}  // namespace

std::optional<ExpectedWeights> expected_by_config(const Config& config, const Archive& given) {
  auto model = describe_language_model(config);
  if (!model) return std::nullopt;
  // No more layers are listed than it takes to show that some are missing.
  model->sizes.layers =
      static_cast<std::uint32_t>(std::min<std::size_t>(model->sizes.layers, given.size() + 1));
  ExpectedWeights expected;
  const bool are_fused = has_fused_experts(given);
  for_each_module(*model, [&](const Module& module) {
    const Shape& shape = module.shape;
    if (module.edit == Edit::stack_experts)
      return expect_experts(expected, module, given, are_fused);
    expected.weights[module.source + ".weight"] = {
        module.edit == Edit::transpose ? Shape{shape[1], shape[0]} : shape};
    if (module.bias != Presence::never)
      expected.weights[module.source + ".bias"] = {{shape[0]}, module.bias == Presence::always};
  });
  const bool is_tied = model->config.flag("tie_word_embeddings", false);
  auto& embedding = expected.weights.at(model->prefix + model->modules[0].source + ".weight");
  embedding.is_needed = !is_tied || !given.contains(head_name);
  expected.weights[std::string(head_name)] = {embedding.shape, !is_tied};
  expected.usual_name = [model = *std::move(model)](const std::string& name) {
    const bool is_vision =
        model.config.find("vision_config") != nullptr && is_of_vision_tower(name);
    return is_vision || is_computed_buffer(name) ? "" : usual_name(name, model);
  };
  return expected;
}

ExpectedWeights expected_like(const Archive& original, const Config& config, const Archive& given) {
  const auto plain_name = [config,
                           pools_experts = has_fused_experts(original) !=
                                           has_fused_experts(given)](const std::string& name) {
    if (is_computed_buffer(name) || name.ends_with("position_ids")) return std::string();
    std::string plain = without_prefix(passes::name_in_memory(name), config);
    if (const std::size_t at = plain.find(".experts."); pools_experts && at != std::string::npos)
      return plain.substr(0, at) + ".experts.*";
    return plain;
  };
  ExpectedWeights expected{.usual_name = plain_name};
  const auto is_shared = [&](const std::string& name) {
    return passes::may_be_shared(name, config);
  };
  // Published BERTs keep the heads of their pretraining, which some classes do not load.
  const std::string classes = to_json(config.list("architectures"));
  const bool lacks_pooler = mentions(classes, "MaskedLM") || mentions(classes, "TokenClass") ||
                            mentions(classes, "QuestionAnswering");
  for (const auto& [name, tensor] : original) {
    const bool is_spare =
        lacks_pooler && (mentions(name, "pooler.") || mentions(name, "seq_relationship."));
    const std::string plain = plain_name(name);
    auto& weight = expected.weights[plain];
    if (plain.ends_with('*')) {
      weight.shape = {tensor.size() + (weight.shape.empty() ? 0 : weight.shape[0])};
    } else {
      weight = {tensor.shape(), !is_spare && !is_shared(name)};
    }
  }
  for (const auto& [name, tensor] : given) {
    if (is_shared(name))
      expected.weights.try_emplace(plain_name(name), ExpectedWeights::Weight{tensor.shape()});
  }
  expected.weights.erase("");
  return expected;
}

void require_fit(const Archive& given, const ExpectedWeights& expected) {
  // The tensors that stand for each weight. Several do if they are tied, or pooled.
  std::map<std::string, std::vector<const Archive::Entry*>> found;
  std::vector<std::string> unknown;
  for (const Archive::Entry& entry : given) {
    const std::string usual = expected.usual_name(entry.name);
    if (expected.weights.contains(usual) &&
        (!found.contains(usual) || usual.ends_with('*') || usual.ends_with("decoder.bias"))) {
      found[usual].push_back(&entry);
    } else if (!usual.empty()) {
      unknown.push_back(entry.name);
    }
  }
  std::vector<std::string> missing;
  std::optional<Error> misshapen;
  for (const auto& [name, weight] : expected.weights) {
    if (!found.contains(name)) {
      if (weight.is_needed) missing.push_back(name);
      continue;
    }
    Shape shape = found[name][0]->tensor.shape();
    if (name.ends_with('*')) {
      shape = {0};
      for (const Archive::Entry* each : found[name]) shape[0] += each->tensor.size();
    }
    if (shape != weight.shape && !misshapen)
      misshapen = make_error(ErrorKind::invalid_argument, "its shape is {}, but the model's is {}",
                             to_string(shape), to_string(weight.shape))
                      .in_tensor(name.ends_with('*') ? name : found[name][0]->name);
  }
  if (!missing.empty() || !unknown.empty()) refuse_names(given, missing, unknown);
  if (misshapen) throw Error(*misshapen);
}

void require_whole_shapes(const Archive& given, const Config& config) {
  const auto expected = expected_by_config(config, given);
  if (!expected) return;
  for (const auto& [name, tensor] : given) {
    const auto weight = expected->weights.find(expected->usual_name(name));
    if (weight != expected->weights.end() && tensor.shape() != weight->second.shape &&
        std::ranges::equal(tensor.shape(), weight->second.shape, std::less_equal()))
      throw make_error(
          ErrorKind::invalid_file,
          "its slices make up {}, but the config gives {}; the last rank's file is missing",
          to_string(tensor.shape()), to_string(weight->second.shape))
          .in_tensor(name);
  }
}

}  // namespace tenfold::architectures
