#include "open/repository.h"

#include <fnmatch.h>

#include <algorithm>
#include <map>
#include <set>

#include "core/fail.h"
#include "formats/index_json.h"
#include "formats/table.h"
#include "model/layout.h"

namespace tenfold::opening {
namespace {

namespace fs = std::filesystem;

/// Before the extension of a tensor file.
constexpr std::array weights_stems{
    "model",          "model[.-]*",    "pytorch_model*", "diffusion_pytorch_model*",
    "adapter_model*", "consolidated*", "open_clip_*"};
/// Exports for other programs, whatever they are called.
constexpr std::array export_files{"*.gguf",   "*.ggml",       "ggml-*.bin",     "*.llamafile",
                                  "*.onnx",   "*.onnx_data*", "*.onnx.data",    "*.ort",
                                  "*.tflite", "*.mlmodel",    "*.ot",           "*.msgpack",
                                  "*.h5",     "*.keras",      "*.ckpt",         "*.ckpt.*",
                                  "*.nemo",   "*.pt2",        "openvino_model*"};
constexpr std::array trainer_files{"optimizer*.pt",
                                   "optimizer*.bin",
                                   "scheduler.pt",
                                   "scheduler.bin",
                                   "scaler.pt",
                                   "sampler*.bin",
                                   "rng_state*.pth",
                                   "random_states_*.pkl",
                                   "trainer_state.json",
                                   "training_args.bin",
                                   "events.out.tfevents.*",
                                   "latest",
                                   "zero_to_fp32.py",
                                   "*_states.pt",
                                   "*.distcp",
                                   ".metadata",
                                   "__*.metadata",
                                   "shard-*-model-*.safetensors",
                                   "*rank[-_0-9]*.pt"};
constexpr std::array other_folders{"checkpoint-*",
                                   "global_step*",
                                   "runs",
                                   "wandb",
                                   "original",
                                   "onnx",
                                   "openvino",
                                   "coreml",
                                   "metal",
                                   "*.mlpackage",
                                   "distributed.pieces",
                                   "sharded",
                                   "*_fsdp_[0-9]*",
                                   "optimizer_[0-9]*",
                                   "__pycache__"};

bool matches_any(std::span<const char* const> patterns, const fs::path& name) {
  return std::ranges::any_of(
      patterns, [&](const char* pattern) { return ::fnmatch(pattern, name.c_str(), 0) == 0; });
}

std::string folder_of_name(const std::string& name) { return name.substr(0, name.rfind('/') + 1); }

bool is_in_other_folder(const fs::path& name) {
  return std::ranges::any_of(name.parent_path(),
                             [](const fs::path& part) { return matches_any(other_folders, part); });
}

bool is_in_hidden_folder(const fs::path& name) {
  return std::ranges::any_of(name.parent_path(),
                             [](const fs::path& part) { return part.native().starts_with('.'); });
}

/// Whether it is weights that a library could load as they are.
bool is_library_model(const ModelFiles& model) {
  const formats::Format* format = formats::by_extension(model.root);
  return format == nullptr || (!format->has_own_names && has_weights_name(model.root));
}

class Survey {
 public:
  explicit Survey(const stores::Store& folder)
      : folder_(folder), pipeline_(Config::read(folder, "model_index.json")) {
    std::ranges::remove_copy_if(folder.list(true), std::inserter(names_, names_.end()),
                                is_in_hidden_folder);
    if (names_.empty())
      throw Error(ErrorKind::unsupported,
                  "the server does not list the folder, so the model's other files cannot be found")
          .suggest("; pass {}", {{"tensors_only", "true"}});
    for (ModelFiles& model : all_models(folder)) {
      roots_.insert(model.root);
      if (!matches_any(trainer_files, fs::path(model.root).filename()))
        models_[folder_of_name(model.root)].push_back(std::move(model));
    }
  }

  Repository take() && {
    for (const auto& [place, models] : models_) {
      if (is_component(place, models)) add_components(place, models);
    }
    for (const std::string& name : names_) {
      if (!weights_.contains(name))
        (is_companion(name) ? result_.companions : result_.left_out).push_back(name);
    }
    return std::move(result_);
  }

 private:
  bool is_component(const std::string& place, const std::vector<ModelFiles>& models) const {
    if (pipeline_)
      return !place.empty() && pipeline_->find(place.substr(0, place.find('/'))) != nullptr &&
             !is_in_other_folder(place);
    const bool has_config =
        names_.contains(place + "config.json") || names_.contains(place + "adapter_config.json");
    if (place.empty()) return has_config || std::ranges::any_of(models, is_library_model);
    return (has_config || names_.contains("modules.json")) && !is_in_other_folder(place) &&
           std::ranges::any_of(models, is_library_model);
  }

  /// A folder may have both a model and an adapter for it.
  void add_components(const std::string& place, const std::vector<ModelFiles>& models) {
    const auto is_adapter = [&](const ModelFiles& model) {
      return model.root.starts_with(place + "adapter_model");
    };
    const bool has_adapter = names_.contains(place + "adapter_config.json");
    std::vector<ModelFiles> adapters;
    std::vector<ModelFiles> others;
    for (const ModelFiles& model : models) {
      const bool is_its =
          has_adapter && (is_adapter(model) || !names_.contains(place + "config.json"));
      (is_its ? adapters : others).push_back(model);
    }
    if (!others.empty() && (adapters.empty() || std::ranges::any_of(others, is_library_model)))
      add({place, best_model(others), false});
    if (!adapters.empty()) add({place, best_model(adapters), true});
  }

  void add(Component component) {
    std::vector<std::string> files = formats::has_index_name(component.files.root)
                                         ? files_of_index(folder_, component.files.root)
                                         : component.files.shards;
    files.push_back(component.files.root);
    weights_.insert(files.begin(), files.end());
    files_by_place_.emplace(component.folder, std::move(files));
    result_.components.push_back(std::move(component));
  }

  bool is_other_weights(const std::string& name) const {
    const fs::path file = fs::path(name).filename();
    const bool is_shard = formats::by_extension(file) != nullptr && !roots_.contains(name);
    return is_shard || has_weights_name(file) || formats::has_index_name(file) ||
           matches_any(export_files, file);
  }

  bool is_companion(const std::string& name) {
    const std::string place = folder_of_name(name);
    if (is_in_other_folder(name) || is_other_weights(name) ||
        matches_any(trainer_files, fs::path(name).filename()))
      return false;
    const auto own_files = files_by_place_.find(place);
    if (!place.empty() && own_files == files_by_place_.end()) return !is_export_folder(place);
    if (!roots_.contains(name)) return true;
    // A tensor file of another name may be one that the model's code needs, such as a speaker's
    // embedding. It is taken for a copy of the weights if it is at least a quarter of their size.
    if (own_files == files_by_place_.end()) return !pipeline_;
    std::uint64_t size = 0;
    for (const std::string& file : own_files->second) size += folder_.open(file)->size();
    return folder_.open(name)->size() < size / 4;
  }

  /// Whether a folder that is no component has weights, so that its other files go with those.
  bool is_export_folder(const std::string& place) {
    const auto [known, is_new] = export_folders_.try_emplace(place, false);
    for (auto name = names_.lower_bound(place);
         is_new && name != names_.end() && name->starts_with(place); ++name)
      known->second |= folder_of_name(*name) == place && is_other_weights(*name);
    return known->second;
  }

  const stores::Store& folder_;
  std::optional<Config> pipeline_;
  std::set<std::string> names_;
  /// The files that stand for a model each, and those models by their folders.
  std::set<std::string> roots_;
  std::map<std::string, std::vector<ModelFiles>> models_;
  /// The files of the components' weights.
  std::set<std::string> weights_;
  std::map<std::string, std::vector<std::string>> files_by_place_;
  std::map<std::string, bool> export_folders_;
  Repository result_;
};

}  // namespace

bool is_model_folder(const stores::Store& folder) {
  return std::ranges::any_of(model_markers, [&](const char* name) { return folder.holds(name); });
}

Repository survey(const stores::Store& folder) { return Survey(folder).take(); }

bool has_weights_name(const fs::path& file) {
  return formats::by_extension(file) != nullptr && matches_any(weights_stems, file.stem());
}

std::vector<std::string> empty_weights(const Archive& archive) {
  std::vector<std::string> names;
  for (const auto& [name, tensor] : archive) {
    const bool is_parameter = name.ends_with("weight") || name.ends_with("bias") ||
                              name.find("lora_") != std::string::npos;
    if (is_meta(tensor) || (is_parameter && tensor.shape() == Shape{0})) names.push_back(name);
  }
  return names;
}

}  // namespace tenfold::opening
