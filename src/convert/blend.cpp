// A blend is a conversion of its first source, which so gives the config, the tokenizer and the
// metadata. The other sources come in as each set of its weights is opened.
#include "passes/blend.h"

#include <tenfold/blend.h>
#include <tenfold/text.h>

#include <algorithm>

#include "convert/conversion.h"
#include "convert/edits.h"
#include "core/fail.h"
#include "core/text.h"
#include "open/opener.h"
#include "open/repository.h"
#include "passes/dequantize.h"
#include "passes/head.h"

namespace tenfold {
namespace {

std::string label_of(const Source& source, std::size_t position) {
  const auto* path = std::get_if<std::filesystem::path>(&source);
  return path != nullptr ? display_name(*path) : fmt::format("source {}", position + 1);
}

Archive open_component(const Source& source, const std::string& component, const std::string& label,
                       const ConvertOptions& options) {
  if (component.empty()) return open_sources({source}, options)[0];
  const auto* path = std::get_if<std::filesystem::path>(&source);
  const stores::StorePtr folder = path != nullptr ? opening::locate(*path).folder : nullptr;
  const auto components =
      folder ? opening::survey(*folder).components : std::vector<opening::Component>();
  const auto found = std::ranges::find(components, component, &opening::Component::folder);
  if (found == components.end())
    fail(ErrorKind::invalid_argument, "it has no weights in {}, as the first source has",
         quote(component));
  return opening::Opener().open(*folder, found->files, label, reading_options(options));
}

/// Empty if there is no such file beside the weights.
Config config_beside(const Archive& weights, const std::string& name) {
  const auto& origin = origin_of(weights);
  return (origin ? Config::read(*origin->folder, name) : std::nullopt).value_or(Config());
}

/// A model whose head is tied leaves it out of its files. If another source has one, it needs it
/// too.
void add_implied_heads(std::vector<Archive>& sources) {
  for (Archive& source : sources) {
    const auto is_longer = [&](const Archive& other) { return other.size() > source.size(); };
    if (std::ranges::none_of(sources, is_longer)) continue;
    const auto names = passes::find_vocabulary(source, config_beside(source, "config.json"));
    const auto has_head = [&](const Archive& other) { return other.contains(names->head); };
    if (names && !has_head(source) && std::ranges::any_of(sources, has_head))
      source.add(names->head, Tensor(source.at(names->embedding)));
  }
}

/// The result gets the first adapter's config, and so its scale.
void check_adapters(const std::vector<Archive>& sources, const std::vector<std::string>& labels,
                    const Execution& execution) {
  const auto is_factor = [](const Archive::Entry& entry) {
    return entry.name.find(".lora_") != std::string::npos;
  };
  if (std::ranges::none_of(sources[0], is_factor)) return;
  const Config first = config_beside(sources[0], "adapter_config.json");
  for (std::size_t i = 1; i < sources.size() && !first.empty(); ++i) {
    const Config other = config_beside(sources[i], "adapter_config.json");
    if (!other.empty() &&
        (other.number("lora_alpha", 0) != first.number("lora_alpha", 0) ||
         other.flag("use_rslora", false) != first.flag("use_rslora", false) ||
         other.section("alpha_pattern").value() != first.section("alpha_pattern").value()))
      throw Error(ErrorKind::invalid_argument, "this adapter has another scale than the first")
          .suggest("; merge each into the model with {} instead", {{"lora"}})
          .in_file(labels[i]);
  }
  warn(execution,
       "the adapters' matrices are blended one by one, which is not the blend of what they add to "
       "a model");
}

}  // namespace

BlendMethod parse_blend_method(std::string_view name) {
  if (name == "linear") return BlendMethod::linear;
  if (name == "slerp") return BlendMethod::slerp;
  if (name == "add") return BlendMethod::add;
  fail(ErrorKind::invalid_argument, "the method is linear, slerp or add, not {}", quote(name));
}

SavePlan blend(std::vector<Source> sources, const std::filesystem::path& target,
               const BlendOptions& options) {
  passes::check_blend(options, sources.size());
  if (options.base_model) sources.push_back(*options.base_model);
  const ConvertOptions& edits = options.convert;
  const auto blend_with_others = [&](Archive first, const std::string& component) {
    if (!component.empty() && has_name_edits(edits))
      fail(ErrorKind::invalid_argument,
           "the model has several sets of weights, so patterns and renames would be ambiguous");
    std::vector<Archive> archives{std::move(first)};
    std::vector<std::string> labels{label_of(sources[0], 0)};
    for (std::size_t i = 1; i < sources.size(); ++i) {
      const std::string& label = labels.emplace_back(label_of(sources[i], i));
      archives.push_back(
          in_file(label, [&] { return open_component(sources[i], component, label, edits); }));
    }
    for (Archive& archive : archives) {
      if (edits.save.dequantize) archive = passes::dequantize(std::move(archive));
    }
    check_adapters(archives, labels, edits.save.execution);
    add_implied_heads(archives);
    edit_names(archives, edits);
    return passes::blend(std::move(archives), labels, options);
  };
  ConvertOptions of_result = edits;
  of_result.include.clear();
  of_result.exclude.clear();
  of_result.rename.clear();
  return run_conversion({sources[0]}, target, of_result, blend_with_others);
}

}  // namespace tenfold
