// Only the model's code knows which modules are linear layers, so this goes by the names that they
// usually have. Every other matrix stays dense, and the config lists it under `ignore`.
#include "passes/fp8.h"

#include <algorithm>
#include <array>
#include <cctype>
#include <ranges>
#include <set>

#include "core/dtype.h"
#include "core/fail.h"
#include "core/text.h"
#include "layouts/schemes/fp8_encoder.h"
#include "model/layout.h"
#include "model/ties.h"

namespace tenfold::passes {
namespace {

constexpr std::uint64_t block_size = 128;
constexpr std::string_view weight_suffix = ".weight";

using Words = std::vector<std::string_view>;

/// vLLM joins these into one matrix, in this order.
const std::array<Words, 5>& fused_layers() {
  static const std::array<Words, 5> all{{{"q_proj", "k_proj", "v_proj"},
                                         {"gate_proj", "up_proj"},
                                         {"w1", "w3"},
                                         {"query", "key", "value"},
                                         {"q_a_proj", "kv_a_proj_with_mqa"}}};
  return all;
}

/// The parts of a model that are not its language model. Libraries rename them as they load.
constexpr std::array<std::string_view, 6> towers{
    "vision_tower", "vision_model",          "visual",
    "audio_tower",  "multi_modal_projector", "embed_vision"};

std::optional<std::string_view> tower_of(std::string_view module) {
  for (const auto part : std::views::split(module, '.')) {
    const auto* found = std::ranges::find(towers, std::string_view(part.begin(), part.end()));
    if (found != towers.end()) return *found;
  }
  return std::nullopt;
}

bool is_linear_layer(std::string_view module, const Config& config) {
  constexpr std::array<std::string_view, 24> names{"w1",
                                                   "w2",
                                                   "w3",
                                                   "fc1",
                                                   "fc2",
                                                   "c_fc",
                                                   "c_attn",
                                                   "dense",
                                                   "query",
                                                   "key",
                                                   "value",
                                                   "qkv",
                                                   "Wqkv",
                                                   "query_key_value",
                                                   "dense_h_to_4h",
                                                   "dense_4h_to_h",
                                                   "kv_a_proj_with_mqa",
                                                   "q_lin",
                                                   "k_lin",
                                                   "v_lin",
                                                   "out_lin",
                                                   "lin1",
                                                   "lin2",
                                                   "fc_in"};
  const std::string_view last = module.substr(module.rfind('.') + 1);
  const bool is_in_block = std::ranges::adjacent_find(module, [](char dot, unsigned char next) {
                             return dot == '.' && std::isdigit(next) != 0;
                           }) != module.end();
  // GPT-2's layers are Conv1D modules, which compressed-tensors does not take.
  const std::string type = config.text("model_type");
  if (type == "gpt2" || type == "openai-gpt" || type == "imagegpt") return false;
  const bool is_router = module.find("router") != std::string_view::npos;
  return is_in_block && !is_router && !tower_of(module) &&
         (last.ends_with("_proj") || std::ranges::count(names, last) != 0);
}

/// Takes out the layers that a server could not run in blocks, and those fused with a dense one.
/// Returns them.
std::vector<std::string> drop_misfits(std::set<std::string>& modules, const Archive& archive,
                                      bool has_blocks) {
  const auto matrix = [&](const std::string& module) {
    return archive.find(module + std::string(weight_suffix));
  };
  const auto fits = [&](const std::string& module, bool is_last) {
    const Shape& shape = matrix(module)->shape();
    return modules.contains(module) &&
           (!has_blocks || (shape[1] % block_size == 0 && (is_last || shape[0] % block_size == 0)));
  };
  std::vector<std::string> misfits;
  for (const std::string& module : modules) {
    const std::string parent = module.substr(0, module.rfind('.') + 1);
    bool all_fit = fits(module, true);
    for (const Words& group : fused_layers()) {
      if (std::ranges::count(group, module.substr(parent.size())) == 0) continue;
      for (const std::string_view other : group) {
        const std::string sibling = parent + std::string(other);
        all_fit = all_fit && (matrix(sibling) == nullptr || fits(sibling, other == group.back()));
      }
    }
    if (!all_fit) misfits.push_back(module);
  }
  for (const std::string& module : misfits) modules.erase(module);
  return misfits;
}

Value describe(bool has_blocks, const std::set<std::string>& ignored) {
  const auto arguments = [](bool is_dynamic, const char* strategy, Value::Map more) {
    Value::Map fields{{"num_bits", 8},
                      {"type", "float"},
                      {"symmetric", true},
                      {"dynamic", is_dynamic},
                      {"strategy", strategy}};
    fields.insert(fields.end(), more.begin(), more.end());
    return fields;
  };
  const Value::Map group{
      {"targets", Value::Array{"Linear"}},
      {"format", "float-quantized"},
      {"weights",
       has_blocks
           ? arguments(false, "block", {{"block_structure", Value::Array{block_size, block_size}}})
           : arguments(false, "channel", {})},
      {"input_activations", has_blocks ? arguments(true, "group", {{"group_size", block_size}})
                                       : arguments(true, "token", {})},
      {"output_activations", Value()}};
  return Value::Map{{"quant_method", "compressed-tensors"},
                    {"format", "float-quantized"},
                    {"quantization_status", "compressed"},
                    {"config_groups", Value::Map{{"group_0", group}}},
                    {"ignore", Value::Array(ignored.begin(), ignored.end())},
                    {"kv_cache_scheme", Value()}};
}

}  // namespace

bool is_fp8_scheme(std::string_view name) {
  return lowercase(name) == "fp8_dynamic" || lowercase(name) == "fp8_block";
}

Archive quantize_to_fp8(Archive archive, std::string_view scheme, const TargetTypes& kept,
                        Config& config, const Execution& execution) {
  const bool has_blocks = lowercase(scheme) == "fp8_block";
  const std::vector<Archive::Entry> entries(archive.begin(), archive.end());
  const auto module_of = [](const Archive::Entry& entry) {
    const bool is_matrix = entry.name.ends_with(weight_suffix) && entry.tensor.shape().size() == 2;
    return is_matrix ? entry.name.substr(0, entry.name.size() - weight_suffix.size()) : "";
  };
  std::set<std::string> modules;
  for (const auto& entry : entries) {
    const DType type = entry.tensor.dtype();
    const bool is_float =
        is_dense(entry.tensor) && entry.tensor.size() != 0 &&
        (type == DType::float32 || type == DType::float16 || type == DType::bfloat16);
    if (is_float && !kept.contains(entry.name) && is_linear_layer(module_of(entry), config))
      modules.insert(module_of(entry));
  }
  const std::vector<std::string> misfits = drop_misfits(modules, archive, has_blocks);
  const std::string why =
      has_blocks ? "do not fill blocks of 128, or are fused with a layer that stays dense"
                 : "are fused with a layer that stays dense";
  if (modules.empty())
    fail(ErrorKind::invalid_argument, "no tensor can be quantized, since {}",
         misfits.empty() ? "none is named as a linear layer's weight is"
                         : "its linear layers " + why);
  if (!misfits.empty())
    warn(execution, fmt::format("not quantized, since they {}: {}", why, quote_some(misfits)));

  // A tied head has no tensor, but is a linear layer all the same.
  std::set<std::string> ignored{"lm_head"};
  if (config.text("model_type") == "whisper") ignored.insert("proj_out");
  Ties ties = recorded_ties(archive);
  archive.remove_if([](const Archive::Entry&) { return true; });
  for (const auto& entry : entries) {
    const std::string module = module_of(entry);
    if (!modules.contains(module)) {
      archive.add(entry.name, entry.tensor);
      if (const auto tower = tower_of(module)) {
        ignored.insert(fmt::format("re:.*{}.*", *tower));
      } else if (!module.empty()) {
        ignored.insert(module);
      }
      continue;
    }
    auto [codes, scales] =
        schemes::encode_fp8(entry.tensor, has_blocks ? block_size : 0, execution.threads);
    archive.add(entry.name, std::move(codes));
    archive.add(entry.name + "_scale", std::move(scales));
    ties.erase(entry.name);
  }
  recorded_ties(archive) = std::move(ties);
  config = config.with("quantization_config", describe(has_blocks, ignored));
  return archive;
}

}  // namespace tenfold::passes
