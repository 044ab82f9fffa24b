#include <tenfold/convert.h>
#include <tenfold/error.h>
#include <tenfold/text.h>

#include <algorithm>
#include <utility>

#include "architectures/recipes.h"
#include "convert/adapters.h"
#include "convert/conversion.h"
#include "convert/edits.h"
#include "convert/gguf_model.h"
#include "convert/model.h"
#include "convert/trained_weights.h"
#include "core/fail.h"
#include "open/opener.h"
#include "open/repository.h"
#include "passes/fp8.h"
#include "save/save.h"

namespace tenfold {
namespace {

/// Merges into tensors that are not saved as a model, by the config beside them if there is one.
Archive merge_adapters(std::vector<Archive> sources, const Adapters& adapters,
                       const ConvertOptions& options) {
  passes::lora::Model model{
      .folder = "",
      .weights = apply_edits(
          std::move(sources), "",
          {.save = {.strict = options.save.strict, .execution = options.save.execution}})};
  if (const auto& origin = origin_of(model.weights))
    model.config = Config::read(*origin->folder, "config.json").value_or(Config());
  const Value before = model.config.value();
  adapters.merge_into(std::span(&model, 1));
  if (model.config.value() != before)
    warn(options.save.execution,
         "the adapter unties the head or resizes the vocabulary, so the model's config no longer "
         "fits these tensors; convert the model's folder to a folder to get one that does");
  return std::move(model.weights);
}

/// Only for advice, so a server that refuses to say is no reason to stop.
bool has_beside(const Archive& archive, const std::string& file) try {
  const auto& origin = origin_of(archive);
  return origin && origin->folder->holds(file);
} catch (const Error&) {
  return false;
}

/// Several sources are only laid side by side, which is not what someone with an adapter means.
void refuse_adapter_among(std::span<const Archive> sources, const ConvertOptions& options) {
  const auto is_adapter = [](const Archive& source) {
    return std::ranges::any_of(
        source, [](const auto& entry) { return entry.name.ends_with(".lora_A.weight"); });
  };
  if (options.tensors_only || std::ranges::all_of(sources, is_adapter)) return;
  for (const Archive& source : sources) {
    if (is_adapter(source) && has_beside(source, "adapter_config.json"))
      throw Error(ErrorKind::invalid_argument, "one of the sources is a LoRA adapter")
          .suggest("; to merge it, name it with {}; to store it beside the weights, pass {}",
                   {{"lora"}, {"tensors_only", "true"}});
  }
}

/// Opens the sources and edits them into the one archive that is saved.
Archive prepare(std::vector<Source> sources, const std::string& format,
                const ConvertOptions& options, const WeightsHook& hook, const Adapters* adapters) {
  std::vector<Archive> archives = open_sources(std::move(sources), options);
  opening::run_opening(options.save.execution, [&] {
    if (archives.size() > 1) refuse_adapter_among(archives, options);
    if (hook) archives[0] = hook(std::move(archives[0]), "");
    if (adapters != nullptr && !adapters->empty())
      archives = {merge_adapters(std::move(archives), *adapters, options)};
  });
  return apply_edits(std::move(archives), format, options);
}

bool is_gguf_target(const std::filesystem::path& target, const SaveOptions& options) {
  return (options.format.empty() && !stores::names_folder(target) ? format_of(target)
                                                                  : options.format) == gguf_format;
}

/// If the one source is a model folder, and the target takes a model, returns it. Any other one
/// source is opened, so that a server is not asked for it twice. So is a training checkpoint that
/// has the model's config beside it.
std::optional<ModelSource> as_model(std::vector<Source>& sources,
                                    const std::filesystem::path& target,
                                    const ConvertOptions& options) {
  const auto* path =
      sources.size() == 1 ? std::get_if<std::filesystem::path>(sources.data()) : nullptr;
  if (path == nullptr || options.tensors_only) return std::nullopt;
  const std::string label = display_name(*path);
  std::optional<ModelSource> model;
  opening::run_opening(options.save.execution, [&] {
    const stores::Place place = opening::locate(*path);
    const bool names_file = !stores::names_folder(target) && !format_of(target).empty();
    const bool is_gguf = is_gguf_target(target, options.save);
    if (place.folder && (is_gguf || !names_file) &&
        in_file(label, [&] { return opening::is_model_folder(*place.folder); }) &&
        (is_gguf || is_folder_target(target, options.save))) {
      model = {place.folder, label};
    }
    if (!model || in_file(label, [&] {
          return opening::is_checkpoint_folder(*place.folder, options.limits);
        })) {
      OpenOptions whole = reading_options(options);
      whole.select.clear();
      sources[0] = opening::Opener().open(place, label, whole);
    }
  });
  return model;
}

void refuse_imatrix(const ConvertOptions& options) {
  if (!options.imatrix.empty())
    throw Error(ErrorKind::invalid_argument, "")
        .suggest("{} is for quantizing a model to GGUF", {{"imatrix"}});
}

void refuse_model_options(const ConvertOptions& options) {
  refuse_imatrix(options);
  if (passes::is_fp8_scheme(options.save.quantize))
    fail(ErrorKind::invalid_argument,
         "{} needs a model folder as both source and target, since the config has to describe it",
         options.save.quantize);
  if (!options.config_from.empty())
    throw Error(ErrorKind::invalid_argument, "")
        .suggest("{} needs a folder or a GGUF as the target", {{"config_from"}});
}

ModelSource other_config(const std::filesystem::path& target, const ConvertOptions& options) {
  if (options.tensors_only)
    throw Error(ErrorKind::invalid_argument, "")
        .suggest("{} and {} exclude each other", {{"config_from"}, {"tensors_only", "true"}});
  if (!is_gguf_target(target, options.save) && !is_folder_target(target, options.save))
    refuse_model_options(options);
  ModelSource model{.folder = nullptr, .label = display_name(options.config_from)};
  opening::run_opening(options.save.execution,
                       [&] { model.folder = opening::locate(options.config_from).folder; });
  if (!model.folder)
    throw Error(ErrorKind::invalid_argument, "it is not a model folder").in_file(model.label);
  return model;
}

/// The sources' tensors, as the weights of this model.
ModelSource with_weights(ModelSource model, std::vector<Source> sources,
                         const std::filesystem::path& target, const ConvertOptions& options,
                         const WeightsHook& hook) {
  ConvertOptions of_names = options;
  if (is_gguf_target(target, options.save)) of_names.meta.clear();
  Archive weights = prepare(std::move(sources), "", of_names, hook, nullptr);
  opening::run_opening(options.save.execution, [&] {
    model.weights = architectures::is_gguf_model(weights)
                        ? weights_of_gguf_model(std::move(weights), *model.folder, options.save)
                        : in_file(model.label,
                                  [&] { return fit_to_model(std::move(weights), model, options); });
  });
  return model;
}

}  // namespace

SavePlan run_conversion(std::vector<Source> sources, const std::filesystem::path& target,
                        const ConvertOptions& options, const WeightsHook& hook) {
  const bool is_gguf = is_gguf_target(target, options.save);
  const Adapters adapters(options);
  std::optional<ModelSource> model;
  if (!options.config_from.empty()) {
    model = with_weights(other_config(target, options), std::exchange(sources, {}), target, options,
                         hook);
  } else {
    model = as_model(sources, target, options);
    if (model && std::holds_alternative<Archive>(sources[0])) {
      model = with_weights(*std::move(model), std::exchange(sources, {}), target, options, hook);
    } else if (model) {
      model->hook = hook;
    }
  }
  if (model && is_gguf)
    return save_gguf_model(read_as_gguf_model(*std::move(model), adapters, options), target,
                           options);
  if (model) {
    refuse_imatrix(options);
    return convert_model(*std::move(model), adapters, target, options);
  }
  SaveOptions writing = options.save;
  writing.force = options.force;
  const std::string format = writing.format.empty() ? format_of(target) : writing.format;
  Archive archive = prepare(std::move(sources), format, options, hook, &adapters);
  if (!options.tensors_only && architectures::is_gguf_model(archive)) {
    if (is_gguf) return save_gguf_model(std::move(archive), target, options);
    if ((stores::names_folder(target) || format.empty()) &&
        saving::folder_format_of(target, options.save) == nullptr)
      throw Error(ErrorKind::invalid_argument, "a GGUF model has no config for a model folder")
          .suggest("; pass {} with the model that it came from, or {}",
                   {{"config_from"}, {"tensors_only", "true"}});
  }
  refuse_model_options(options);
  opening::run_opening(options.save.execution, [&] {
    if (is_gguf && !options.tensors_only && archive.format() != gguf_format &&
        has_beside(archive, "config.json"))
      warn(options.save.execution,
           "this GGUF gets only the tensors; for one that llama.cpp runs, name the model's folder "
           "as the source");
  });
  return saving::to_path(std::move(archive), target, writing, options.tensor_type, options.dry_run);
}

SavePlan convert(std::vector<Source> sources, const std::filesystem::path& target,
                 const ConvertOptions& options) {
  return run_conversion(std::move(sources), target, options, nullptr);
}

SavePlan convert(Source source, const std::filesystem::path& target,
                 const ConvertOptions& options) {
  std::vector<Source> sources;
  sources.push_back(std::move(source));
  return convert(std::move(sources), target, options);
}

Buffer convert_to_buffer(std::vector<Source> sources, const ConvertOptions& options) {
  if (options.dry_run) throw Error(ErrorKind::invalid_argument, "a dry run needs a path");
  refuse_model_options(options);
  const Adapters adapters(options);
  return saving::to_buffer(
      prepare(std::move(sources), options.save.format, options, nullptr, &adapters), options.save,
      options.tensor_type);
}

}  // namespace tenfold
