// Each component's weights go through the usual edits, get their new types, and are named as their
// library looks for them. Its config is then made true to them. All other files that belong to the
// model are copied as they are, and the folder is committed as a whole.
#include "convert/model.h"

#include <algorithm>
#include <limits>
#include <map>

#include "codecs/python_json.h"
#include "convert/edits.h"
#include "convert/model_config.h"
#include "core/dtype.h"
#include "core/fail.h"
#include "core/nearest.h"
#include "core/text.h"
#include "formats/index_json.h"
#include "formats/shards.h"
#include "formats/table.h"
#include "io/source.h"
#include "layouts/schemes/table.h"
#include "open/opener.h"
#include "open/repository.h"
#include "passes/dequantize.h"
#include "passes/fp8.h"
#include "passes/head.h"
#include "passes/retype.h"
#include "passes/shared_weights.h"
#include "passes/ties.h"
#include "save/folder.h"
#include "save/target.h"

namespace tenfold {
namespace {

namespace fs = std::filesystem;

/// The library that loads a component. Its value is the position of its file's name among a
/// format's `model_names`, except for `other`.
enum class Library : std::uint8_t { transformers = 0, diffusers = 1, peft = 2, other };

/// Whether two words differ by at most so many letters that are added, dropped, changed or swapped.
bool is_within(std::string_view a, std::string_view b, unsigned edits) {
  const auto common = static_cast<std::size_t>(std::ranges::mismatch(a, b).in1 - a.begin());
  a.remove_prefix(common);
  b.remove_prefix(common);
  if (a.empty() || b.empty()) return a.size() + b.size() <= edits;
  if (edits-- == 0) return false;
  const bool is_swap = a.size() > 1 && b.size() > 1 && a[0] == b[1] && a[1] == b[0];
  return is_within(a.substr(1), b, edits) || is_within(a, b.substr(1), edits) ||
         is_within(a.substr(1), b.substr(1), edits) ||
         (is_swap && is_within(a.substr(2), b.substr(2), edits));
}

void refuse_near_miss(const fs::path& target) {
  const std::string given = lowercase(target.extension().native());
  for (const formats::Format& format : formats::all()) {
    for (const std::string_view known : format.extensions) {
      if (known.size() > 4 && format.plan != nullptr && given.size() > 3 &&
          is_within(given, known, known.size() > 8 ? 2 : 1))
        fail(ErrorKind::invalid_argument,
             "no format goes by {}; write {} for a file, or end the name with / for a folder",
             quote(given), known);
    }
  }
  if (!opening::possible_models({target.filename()}).empty())
    fail(ErrorKind::invalid_argument,
         "Tenfold does not write {} files; end the name with / for a folder", quote(given));
}

/// A component on its way.
struct Converted {
  opening::Component component;
  Archive archive;
  /// Nothing for a module that has no config.
  std::optional<Config> config;
  bool is_config_changed = false;
  bool is_quantized = false;

  Library library() const {
    if (component.is_adapter) return Library::peft;
    if (config && config->find("_class_name") != nullptr &&
        config->find("_diffusers_version") != nullptr)
      return Library::diffusers;
    if (config &&
        (config->find("model_type") != nullptr || config->find("architectures") != nullptr))
      return Library::transformers;
    return fs::path(component.files.root).filename().native().starts_with("diffusion_")
               ? Library::diffusers
               : Library::other;
  }

  /// PEFT, timm and the modules of sentence-transformers read only one file.
  bool may_be_split() const {
    return library() != Library::peft &&
           (library() != Library::other ||
            (component.folder.empty() && !(config && config->find("architecture") != nullptr)));
  }

  /// Empty if there is none.
  Config settings() const { return config.value_or(Config()); }

  void set_config(const Config& changed) {
    is_config_changed |= changed.value() != settings().value();
    config = changed;
  }
};

class ModelConversion {
 public:
  ModelConversion(ModelSource source, const Adapters& adapters, const fs::path& target,
                  const ConvertOptions& options)
      : source_(std::move(source)),
        adapters_(adapters),
        target_(target),
        options_(options),
        format_(options.save.format.empty() ? formats::all()[0]
                                            : formats::by_id(options.save.format)) {}

  SavePlan run() {
    check_options();
    saving::FolderContents contents;
    opening::run_opening(options_.save.execution, [&] {
      in_file(source_.label, [&] {
        read_components();
        retype_components();
        contents = lay_out();
      });
    });
    SaveOptions writing = options_.save;
    writing.format = format_.id;
    writing.force = options_.force;
    writing.dtype.reset();
    writing.dequantize = writing.densify = false;
    writing.quantize.clear();
    SavePlan plan = saving::to_folder(std::move(contents), target_, writing, options_.dry_run);
    plan.copied = std::move(repository_.companions);
    plan.left_out = std::move(repository_.left_out);
    return plan;
  }

 private:
  [[noreturn]] static void refuse(const std::string& why) {
    throw Error(ErrorKind::invalid_argument, why)
        .suggest("; to move just the tensors, pass {}", {{"tensors_only", "true"}});
  }

  void check_options() const {
    const SaveOptions& save = options_.save;
    if (format_.sharding != formats::Sharding::index_json)
      refuse(fmt::format("no library loads a model folder of {} files", format_.id));
    if (save.dtype && !is_floating(*save.dtype))
      refuse(fmt::format("no library loads a model whose weights are cast to {}",
                         to_string(*save.dtype)));
    if (save.quantize.empty() || passes::is_fp8_scheme(save.quantize)) return;
    Nearest nearest(save.quantize);
    nearest.consider("fp8_dynamic");
    nearest.consider("fp8_block");
    fail(ErrorKind::invalid_argument,
         "a model folder is quantized to fp8_dynamic or fp8_block, not {}{}", quote(save.quantize),
         lowercase(save.quantize).starts_with('q') ? "; for that, name a .gguf as the target"
                                                   : nearest.advice());
  }

  /// The one that has other weights comes first, and has no files.
  std::vector<opening::Component> find_components() {
    Adapters::Files files = adapters_.over(source_.folder);
    source_.folder = std::move(files.folder);
    hidden_ = std::move(files.hidden);
    repository_ = opening::survey(*source_.folder);
    repository_.left_out.insert(repository_.left_out.end(), hidden_.begin(), hidden_.end());
    leave_out_the_target();
    std::vector<opening::Component> components = repository_.components;
    if (source_.weights) {
      const bool is_adapter = !source_.folder->holds("config.json");
      if (is_adapter && !source_.folder->holds("adapter_config.json"))
        fail(ErrorKind::invalid_argument,
             "it has no config.json; of a pipeline, name one component's folder");
      std::erase_if(components, [](const opening::Component& each) { return each.folder.empty(); });
      components.insert(components.begin(), {.folder = "", .files = {}, .is_adapter = is_adapter});
    }
    if (components.empty()) fail(ErrorKind::file_not_found, "the folder holds no tensor file");
    if (!source_.weights && has_name_edits(options_) && components.size() > 1)
      refuse("the model has several sets of weights, so patterns and renames would be ambiguous");
    return components;
  }

  void read_components() {
    const std::vector<opening::Component> components = find_components();
    const ConvertOptions unedited{.save = options_.save, .limits = options_.limits};
    const ConvertOptions& edits = source_.weights ? unedited : options_;
    std::vector<std::optional<Config>> configs;
    std::vector<passes::lora::Model> models;
    for (const opening::Component& component : components) {
      configs.push_back(Config::read(*source_.folder, component.config_name()));
      Archive weights = source_.weights && models.empty()
                            ? *source_.weights
                            : opening::Opener().open(*source_.folder, component.files,
                                                     source_.label, reading_options(edits));
      if (!component.files.root.empty()) require_library_names(weights);
      models.push_back(hooked(
          {component.folder, std::move(weights), configs.back().value_or(Config())}, source_.hook));
    }
    adapters_.merge_into(models);
    for (std::size_t i = 0; i < models.size(); ++i) {
      add(components[i],
          apply_edits({std::move(models[i].weights)}, std::string(format_.id), edits), configs[i]);
      if (configs[i]) parts_.back().set_config(models[i].config);
    }
  }

  static void require_library_names(const Archive& archive) {
    if (!archive.format().empty() && formats::by_id(archive.format()).has_own_names)
      refuse(
          fmt::format("the weights are in {}, which does not name them as the model's library does",
                      archive.format()));
  }

  /// A target inside the source is no part of it, though an earlier run may have left it there.
  void leave_out_the_target() {
    std::error_code not_local;
    const fs::path inside = fs::weakly_canonical(target_, not_local)
                                .lexically_relative(fs::canonical(source_.label, not_local));
    if (not_local || inside.empty() || inside == "." || *inside.begin() == "..") return;
    const auto is_inside = [prefix = (inside / "").native()](const std::string& name) {
      return name.starts_with(prefix);
    };
    std::erase_if(repository_.components,
                  [&](const opening::Component& each) { return is_inside(each.folder); });
    std::erase_if(repository_.companions, is_inside);
    std::erase_if(repository_.left_out, is_inside);
  }

  void add(const opening::Component& component, Archive archive, std::optional<Config> config) {
    const std::string file = component.files.root.empty()
                                 ? ""
                                 : (fs::path(source_.label) / component.files.root).native();
    if (archive.empty()) throw Error(ErrorKind::invalid_file, "it has no tensors").in_file(file);
    if (const auto empty = opening::empty_weights(archive); !empty.empty())
      throw Error(ErrorKind::invalid_file, std::string(opening::empty_weight_advice))
          .in_tensor(empty[0])
          .in_file(file);
    if (options_.save.dequantize) archive = passes::dequantize_weights(std::move(archive));
    const bool is_quantized = !quantization_of(archive).empty();
    parts_.push_back({component, std::move(archive), std::move(config), false, is_quantized});
    if (is_quantized && component.files.root.empty()) {
      throw Error(ErrorKind::invalid_argument,
                  "the tensors are quantized, and this config does not describe that")
          .suggest("; pass {}", {{"dequantize", "true"}});
    }
  }

  void retype_components() {
    std::vector<Archive> archives;
    for (Converted& part : parts_) {
      if (part.library() == Library::transformers && !format_.holds_ties)
        part.archive = passes::drop_shared_weights(std::move(part.archive), part.settings());
      archives.push_back(part.archive);
    }
    passes::require_type_matches(archives, options_.tensor_type);
    if (!options_.save.quantize.empty() &&
        !(parts_[0].component.folder.empty() && parts_[0].library() == Library::transformers))
      fail(ErrorKind::invalid_argument, "only a transformers model can be quantized to {}",
           options_.save.quantize);
    for (Converted& part : parts_)
      retype(part, !options_.save.quantize.empty() && &part == parts_.data());
  }

  void retype(Converted& part, bool to_fp8) const {
    SaveOptions casts = options_.save;
    casts.quantize.clear();
    if (to_fp8 && part.is_quantized)
      throw Error(ErrorKind::invalid_argument, "the model is quantized already")
          .suggest("; pass {} too", {{"dequantize", "true"}});
    // Its scales take the weights' type, which must be the model's.
    if (to_fp8 && casts.dequantize && !casts.dtype) casts.dtype = dtype_in(part.settings());
    const passes::TargetTypes named = passes::match_types(part.archive, options_.tensor_type);
    part.archive =
        passes::retype(passes::restore_ties(std::move(part.archive)), format_, casts, named);
    if (part.config && !part.component.is_adapter) update_config(part, casts, !named.empty());
    if (to_fp8) {
      Config config = part.settings();
      part.archive = passes::quantize_to_fp8(std::move(part.archive), options_.save.quantize, named,
                                             config, casts.execution);
      part.set_config(config);
    }
    // Loaders refuse metadata that does not say whose tensors these are.
    const Value* framework = part.archive.metadata().find("format");
    if (format_.holds_metadata &&
        (framework == nullptr || (*framework == "mlx" && casts.dequantize)))
      part.archive.metadata().set("format", "pt");
    if (!format_.holds_metadata) part.archive.metadata().erase("format");
  }

  static void update_config(Converted& part, const SaveOptions& casts, bool has_named_types) {
    const bool has_other_weights = part.component.files.root.empty();
    const Config dense = without_quantization(part.settings());
    const bool was_quantized = dense.value() != part.settings().value();
    if (casts.dequantize || has_other_weights) part.set_config(dense);
    std::optional<DType> dtype = casts.dtype;
    if (!dtype && casts.dequantize && was_quantized && !has_other_weights) dtype = DType::float32;
    // Named types may change most of the model, or only a few tensors.
    if (!dtype && (has_other_weights || (has_named_types && !part.is_quantized)))
      dtype = usual_dtype(part.archive);
    if (dtype && is_model_dtype(*dtype)) part.set_config(with_dtype(part.settings(), *dtype));
  }

  std::uint64_t shard_size_of(const Converted& part) const {
    constexpr std::uint64_t usual_size = 5'000'000'000;
    const std::uint64_t given = options_.save.max_shard_size;
    if (part.may_be_split()) return given != 0 ? given : usual_size;
    if (parts_.size() == 1 && formats::split(part.archive, given).size() > 1)
      refuse("the model's library does not load shards");
    return std::numeric_limits<std::uint64_t>::max();
  }

  /// Python's JSON parser refuses a byte order mark.
  SourcePtr open_config(const std::string& name) const {
    const SourcePtr file = source_.folder->open(name);
    constexpr std::string_view mark = "\xef\xbb\xbf";
    const bool has_mark =
        file->size() >= mark.size() && as_text(io::fetch(*file, 0, mark.size()).bytes()) == mark;
    return has_mark ? io::subrange(file, mark.size(), file->size() - mark.size()) : file;
  }

  saving::FolderContents lay_out() {
    saving::FolderContents contents;
    std::map<std::string, saving::FolderContents::File> configs;
    for (Converted& part : parts_) {
      const std::string& folder = part.component.folder;
      if (part.config) {
        const std::string name = part.component.config_name();
        auto& file = configs[name] = {
            name, part.is_config_changed ? make_source(Buffer::copy_of(bytes_of(
                                               codecs::to_python_json(part.config->value()))))
                                         : open_config(name)};
        for (const char* side_file : schemes::side_files) {
          const auto stale = std::ranges::find(repository_.companions, folder + side_file);
          const bool is_there = stale != repository_.companions.end();
          if (is_there && !options_.save.dequantize && !part.component.files.root.empty()) continue;
          file.outdates.push_back(folder + side_file);
          if (!is_there) continue;
          repository_.left_out.push_back(*stale);
          repository_.companions.erase(stale);
        }
      }
      const auto position = static_cast<std::size_t>(
          part.library() == Library::other ? Library::transformers : part.library());
      const std::uint64_t shard_size = shard_size_of(part);
      contents.weights.push_back({folder + std::string(format_.model_names[position]),
                                  std::move(part.archive), shard_size});
    }
    for (const char* name : opening::model_markers) {
      if (!configs.contains(name) && source_.folder->holds(name))
        configs[name] = {name, open_config(name)};
    }

    for (const std::string& name : hidden_) configs.at("config.json").outdates.push_back(name);

    std::vector<std::string> others;
    std::ranges::remove_copy_if(repository_.companions, std::back_inserter(others),
                                [&](const std::string& name) { return configs.contains(name); });
    source_.folder->expect(others);
    for (const std::string& name : others)
      contents.companions.push_back(
          {name, name.ends_with("config.json") ? open_config(name) : source_.folder->open(name)});
    for (auto& [name, file] : configs) contents.configs.push_back(std::move(file));
    // What a loader opens first goes last: the top's files after the folders', and of those the
    // markers.
    const auto rank = [](const saving::FolderContents::File& file) {
      return std::ranges::find(opening::model_markers, file.name);
    };
    std::ranges::stable_sort(contents.configs, std::greater(), rank);
    return contents;
  }

  ModelSource source_;
  const Adapters& adapters_;
  const fs::path& target_;
  const ConvertOptions& options_;
  const formats::Format& format_;
  opening::Repository repository_;
  /// The source's files that an adapter has outdated.
  std::vector<std::string> hidden_;
  std::vector<Converted> parts_;
};

}  // namespace

bool is_folder_target(const fs::path& target, const SaveOptions& options) {
  if (target.empty() || saving::folder_format_of(target, options) != nullptr) return false;
  if (stores::names_folder(target)) return true;
  if (formats::by_extension(target) != nullptr || target.native().ends_with(formats::index_suffix))
    return false;
  if (!options.format.empty() &&
      formats::by_id(options.format).sharding != formats::Sharding::index_json)
    return false;
  in_file(display_name(target), [&] { refuse_near_miss(target); });
  return true;
}

passes::lora::Model hooked(passes::lora::Model model, const WeightsHook& hook) {
  if (!hook) return model;
  const auto is_tied = [&](const Archive& weights) {
    const auto names = passes::find_vocabulary(weights, model.config);
    const Tensor* head = names ? weights.find(names->head) : nullptr;
    return head == nullptr || head->is_tied_to(weights.at(names->embedding));
  };
  model.weights = passes::restore_ties(std::move(model.weights));
  const bool was_tied = is_tied(model.weights);
  model.weights = hook(std::move(model.weights), model.folder);
  if (was_tied && !is_tied(model.weights) && passes::ties_head(model.config))
    model.config = passes::with_own_head(model.config);
  return model;
}

SavePlan convert_model(ModelSource source, const Adapters& adapters, const fs::path& target,
                       const ConvertOptions& options) {
  return ModelConversion(std::move(source), adapters, target, options).run();
}

}  // namespace tenfold
