#include "convert/gguf_model.h"

#include <tenfold/text.h>

#include <algorithm>

#include "architectures/imatrix.h"
#include "architectures/mapping.h"
#include "architectures/recipes.h"
#include "architectures/table.h"
#include "convert/edits.h"
#include "convert/model_config.h"
#include "core/fail.h"
#include "core/text.h"
#include "formats/table.h"
#include "io/source.h"
#include "model/layout.h"
#include "open/opener.h"
#include "passes/dequantize.h"
#include "passes/metadata.h"
#include "passes/pass.h"
#include "passes/retype.h"
#include "passes/shared_weights.h"
#include "save/save.h"

namespace tenfold {
namespace {

Config config_in(const stores::Store& folder) {
  auto config = Config::read(folder, "config.json");
  if (!config)
    throw Error(ErrorKind::unsupported,
                "it has no config.json, so it is no language model that llama.cpp runs")
        .suggest("; to move just the tensors, pass {}", {{"tensors_only", "true"}});
  return *std::move(config);
}

/// The folder's own name. In the Hub's cache, that is two levels above a snapshot.
std::string model_name(const std::string& label) {
  std::error_code not_local;
  std::filesystem::path path = std::filesystem::canonical(label, not_local);
  if (not_local) path = (std::filesystem::path(label) / "").parent_path();
  if (path.parent_path().filename() != "snapshots") return printable(path.filename().native());
  const std::string repository = path.parent_path().parent_path().filename();
  return printable(repository.substr(
      repository.rfind("--") == std::string::npos ? 0 : repository.rfind("--") + 2));
}

Archive map_to_gguf(const stores::Store& folder, const Config& config, Archive weights,
                    const std::string& name, const SaveOptions& options) {
  const architectures::Description model = architectures::describe(config);
  if (options.dequantize) weights = passes::dequantize(std::move(weights));
  if (const std::string scheme = quantization_of(weights); !scheme.empty())
    throw make_error(ErrorKind::invalid_argument,
                     "the model is quantized by {}, which GGUF cannot hold", printable(scheme))
        .suggest("; pass {}", {{"dequantize", "true"}});
  Archive result = architectures::tensors_to_gguf(weights, model, options.execution);
  for (const std::string& warning : model.warnings) warn(options.execution, warning);
  Attributes& keys = result.metadata();
  keys = {{"general.architecture", model.architecture},
          {"general.type", "model"},
          {"general.name", name},
          {"general.file_type", std::uint32_t{0}},
          {"general.quantization_version", std::uint32_t{2}}};
  for (const auto& [key, value] : model.keys) keys.set(key, value);
  architectures::describe_tokenizer(folder, model.tokenizer, model.sizes.vocabulary, keys,
                                    options.execution);

  const formats::Format& format = formats::by_id(gguf_format);
  const Attributes named{*keys.begin()};
  result = passes::change_each_tensor(std::move(result), [&](const Archive::Entry& entry) {
    const bool is_widened =
        format.needs_float32(named, entry) || entry.tensor.dtype() == DType::float64;
    return is_widened ? entry.tensor.astype(DType::float32, options.cast) : entry.tensor;
  });
  format.describe_types(result);
  return result;
}

architectures::Imatrix open_imatrix(const ConvertOptions& options) {
  architectures::Imatrix imatrix;
  const std::string label = display_name(options.imatrix);
  opening::run_opening(options.save.execution, [&] {
    const stores::Place place = opening::locate(options.imatrix);
    in_file(label, [&] {
      if (place.folder)
        fail(ErrorKind::invalid_argument, "it is a folder, not an importance matrix");
      const SourcePtr& file = place.file.source;
      const bool is_gguf = file->size() >= 4 && as_text(io::fetch(*file, 0, 4).bytes()) == "GGUF";
      imatrix = is_gguf ? architectures::imatrix_of_gguf(
                              opening::Opener().open(place, label, {.limits = options.limits}))
                        : architectures::imatrix_of_dat(file);
    });
  });
  return imatrix;
}

/// Gives each tensor that becomes blocks its importance, and notes the matrix as llama-quantize
/// does.
void apply_imatrix(Archive& model, passes::TargetTypes& types, const ConvertOptions& options) {
  const architectures::Imatrix imatrix = open_imatrix(options);
  std::vector<std::string> without;
  bool is_used = false;
  for (auto& [name, type] : types) {
    if (type.blocks == nullptr || name == "token_embd.weight") continue;
    const auto found = imatrix.weights.find(name);
    if (found != imatrix.weights.end()) type.importance = found->second;
    is_used |= type.importance.has_value();
    if (!type.importance && name != "output.weight") without.push_back(name);
  }
  const std::string label = display_name(options.imatrix);
  if (!is_used)
    throw Error(ErrorKind::invalid_argument, "it is for none of the tensors that are quantized")
        .in_file(label);
  if (!without.empty())
    warn(options.save.execution, "the importance matrix has nothing for " + quote_some(without));
  Attributes& keys = model.metadata();
  keys.set("quantize.imatrix.file", printable(label));
  if (!imatrix.dataset.empty()) keys.set("quantize.imatrix.dataset", printable(imatrix.dataset));
  keys.set("quantize.imatrix.entries_count", static_cast<std::uint32_t>(imatrix.weights.size()));
  if (imatrix.chunks != 0) keys.set("quantize.imatrix.chunks_count", imatrix.chunks);
}

}  // namespace

Archive read_as_gguf_model(ModelSource source, const Adapters& adapters,
                           const ConvertOptions& options) {
  Archive model;
  opening::run_opening(options.save.execution, [&] {
    in_file(source.label, [&] {
      Archive weights = source.weights
                            ? *source.weights
                            : opening::Opener().open(stores::Place{.folder = source.folder},
                                                     source.label, reading_options(options));
      const bool is_mapped = architectures::is_gguf_model(weights);
      passes::lora::Model text_model = hooked(
          {"", std::move(weights), is_mapped ? Config() : config_in(*source.folder)}, source.hook);
      adapters.merge_into(std::span(&text_model, 1));
      ConvertOptions of_names = source.weights ? ConvertOptions{.save = options.save} : options;
      of_names.meta.clear();
      model = apply_edits({std::move(text_model.weights)}, "", of_names);
      // A training checkpoint has its tied head as a tensor of its own.
      if (source.weights) model = passes::drop_shared_weights(std::move(model), text_model.config);
      if (!is_mapped)
        model = map_to_gguf(*adapters.over(source.folder).folder, text_model.config,
                            std::move(model), model_name(source.label), options.save);
    });
  });
  return passes::edit_metadata(std::move(model), options.meta, true);
}

SavePlan save_gguf_model(Archive model, const std::filesystem::path& target,
                         const ConvertOptions& options) {
  SaveOptions writing = options.save;
  writing.force = options.force;
  if (writing.quantize.empty() && options.tensor_type.empty() && options.imatrix.empty())
    return saving::to_path(std::move(model), target, writing, {}, options.dry_run);

  passes::require_type_matches(std::span(&model, 1), options.tensor_type);
  passes::TargetTypes types = passes::match_types(model, options.tensor_type);
  const auto* recipe =
      writing.quantize.empty() ? nullptr : &architectures::recipe_named(writing.quantize);
  if (recipe != nullptr) {
    passes::TargetTypes chosen =
        architectures::choose_types(model, *recipe, !options.imatrix.empty());
    const auto has_blocks = [](const auto& each) { return each.second.blocks != nullptr; };
    if (std::ranges::none_of(chosen, has_blocks))
      fail(ErrorKind::invalid_argument,
           "no tensor can be quantized, since no weight has rows of a multiple of 32");
    types.merge(chosen);
  }
  if (!options.imatrix.empty()) apply_imatrix(model, types, options);

  const formats::Format& format = formats::by_id(gguf_format);
  writing.quantize.clear();
  model = passes::retype(std::move(model), format, writing, types);
  writing.dtype.reset();
  writing.dequantize = false;
  format.describe_types(model);
  if (recipe != nullptr) model.metadata().set("general.file_type", recipe->file_type);
  return saving::to_path(std::move(model), target, writing, {}, options.dry_run);
}

Archive weights_of_gguf_model(Archive model, const stores::Store& folder,
                              const SaveOptions& options) {
  const architectures::Description description = architectures::describe(config_in(folder));
  if (const std::string& given = model.metadata().at("general.architecture").as_string();
      given != description.architecture)
    fail(ErrorKind::invalid_argument, "the GGUF's architecture is {}, but this model's is {}",
         quote(given), quote(description.architecture));
  if (description.config.find("vision_config") != nullptr)
    fail(ErrorKind::invalid_argument,
         "the model has a vision tower, which the GGUF lacks; name a text model");
  if (options.dequantize) model = passes::dequantize(std::move(model));
  Archive weights = architectures::tensors_from_gguf(model, description);
  // GGUF widens norms, biases and routers. They go back to the model's type if no value changes by
  // that.
  const DType usual = usual_dtype(weights).value_or(DType::float32);
  return passes::change_each_tensor(std::move(weights), [&](const Archive::Entry& entry) {
    if (entry.tensor.dtype() != DType::float32 || usual == DType::float32 ||
        entry.tensor.nbytes() > 16 << 20)
      return entry.tensor;
    const bool is_exact = entry.tensor.to_vector<float>() ==
                          entry.tensor.astype(usual, Casting::saturate).to_vector<float>();
    return is_exact ? entry.tensor.astype(usual) : entry.tensor;
  });
}

}  // namespace tenfold
