#include "save/target.h"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <bit>
#include <set>

#include "core/fail.h"
#include "core/text.h"
#include "formats/index_json.h"
#include "formats/shards.h"
#include "formats/table.h"
#include "layouts/ggml.h"
#include "stores/local/leftovers.h"
#include "stores/locate.h"

namespace tenfold::saving {
namespace {

namespace fs = std::filesystem;
using formats::Format;

const Format& choose_format(const fs::path& model, const SaveOptions& options) {
  if (!options.format.empty()) return formats::by_id(options.format);
  if (const Format* format = formats::by_extension(model)) return *format;
  const std::string name = printable(model.filename().native());
  std::string writable;
  for (const Format& format : formats::all()) {
    if (format.plan != nullptr) writable.append(writable.empty() ? "" : ", ").append(format.id);
  }
  throw Error(ErrorKind::invalid_argument,
              model.has_extension()
                  ? "no format goes by this extension"
                  : fmt::format("it has no extension; write {0}/ for a folder, or {0}.safetensors "
                                "for a file",
                                name))
      .suggest("; pass {} with one of " + writable, {{"format"}});
}

void check_options(const SaveOptions& options, const Target& target) {
  const Format& format = *target.format;
  if (options.align != 0 && (!std::has_single_bit(options.align) || options.align > 1 << 30)) {
    fail(ErrorKind::invalid_argument, "the alignment must be a power of two up to 2^30, not {}",
         options.align);
  }
  const auto require = [&](bool asked, bool offered, std::string_view what) {
    if (asked && !offered) fail(ErrorKind::invalid_argument, "{} cannot be {}", format.id, what);
  };
  require(true, format.plan != nullptr, "written, only read");
  require(options.max_shard_size != 0, format.sharding != formats::Sharding::none,
          "split into shards");
  require(target.needs_index, format.sharding == formats::Sharding::index_json,
          "listed in an index.json");
  require(options.external_data.has_value(), format.has_external_data,
          "told where its data goes; ONNX can");
  require(options.append || !options.base.empty(), format.can_extend,
          "appended to or based on another file; zt can");
  require(options.checksum, format.has_checksums || format.holds_metadata,
          "given checksums; npz has them");
  if (!options.quantize.empty()) quantizer_for(options.quantize);
  if (options.compress.empty()) return;
  if (format.compressions.empty())
    fail(ErrorKind::invalid_argument, "{} has no compression", format.id);
  if (options.compress != "default" &&
      std::ranges::count(format.compressions, options.compress) == 0) {
    fail(ErrorKind::invalid_argument, "{} compresses with {}, not {}", format.id,
         fmt::join(format.compressions, " or "), quote(options.compress));
  }
}

/// An index can name any file, so only those that are named as its own shards count.
std::set<std::string> shards_in_index(const Target& target) try {
  const OpenOptions options;
  const formats::InputFile index(target.store->open_in_folder(target.index().filename().native()),
                                 options);
  std::set<std::string> shards;
  if (index.json() == nullptr) return shards;
  for (const auto& [tensor, name] : formats::read_index(*index.json()).weight_map) {
    const bool own =
        formats::has_shard_name(name) && name.starts_with(target.model.stem().native() + '-');
    if ((own || stores::is_interim_name(name)) &&
        name.find_first_of(std::string_view("/\0", 2)) == std::string::npos)
      shards.insert(name);
  }
  return shards;
} catch (const Error&) {
  return {};  // Without an index that reads, no file is known to belong to it.
}

/// The files that are named as the model's shards, for a format that has no index.
std::set<std::string> shards_by_name(const Target& target) try {
  std::set<std::string> shards;
  for (const std::string& name : target.store->list(false)) {
    if (formats::has_shard_name(name) && formats::model_of_shard(name) == target.model.filename())
      shards.insert(name);
  }
  return shards;
} catch (const Error&) {
  return {};  // The folder is not there yet.
}

/// The files that hold a model at the target now. The one that it opens by is first.
std::vector<std::string> existing_files(const Target& target) {
  std::vector<std::string> names{target.model.filename()};
  if (target.is_set) {
    const bool has_index = target.format->sharding == formats::Sharding::index_json;
    if (has_index) names.push_back(target.index().filename());
    std::ranges::copy(has_index ? shards_in_index(target) : shards_by_name(target),
                      std::back_inserter(names));
  }
  std::erase_if(names, [&](const std::string& name) { return !target.store->holds(name); });
  return names;
}

Target name_model(const fs::path& path, const SaveOptions& options) {
  if (const Format* format = folder_format_of(path, options)) {
    const fs::path folder = path.has_filename() ? path : path.parent_path();
    return {.format = format, .model = folder, .store = stores::store_for_saving(folder)};
  }
  const bool is_folder = stores::names_folder(path);
  Target target{.model = path,
                .is_folder = is_folder,
                .needs_index = !is_folder && path.native().ends_with(formats::index_suffix)};
  target.is_set = is_folder || target.needs_index || options.max_shard_size != 0;
  if (is_folder) target.model = path / formats::all()[0].model_names[0];
  if (target.needs_index) target.model = path.parent_path() / path.stem().stem();
  target.store = stores::store_for_saving(target.model);
  // A folder that is named like a file still says which format is meant.
  target.format = &choose_format(
      is_folder && formats::by_extension(path) != nullptr ? path : target.model, options);
  const Format& format = *target.format;
  if (is_folder && !format.extensions.empty()) target.model.replace_extension(format.extensions[0]);
  if (is_folder && format.sharding == formats::Sharding::index_json)
    target.model.replace_filename(format.model_names[0]);
  if (target.is_set && format.sharding == formats::Sharding::numbered &&
      formats::has_shard_name(target.model))
    target.model = formats::model_of_shard(target.model);
  return target;
}

}  // namespace

const Format* folder_format_of(const fs::path& path, const SaveOptions& options) {
  if (options.format.empty()) return formats::by_folder_extension(path);
  const Format& format = formats::by_id(options.format);
  return format.read_folder != nullptr ? &format : nullptr;
}

fs::path Target::index() const { return fs::path(model) += formats::index_suffix; }

Target resolve_target(const fs::path& path, const SaveOptions& options) {
  if (path.empty()) fail(ErrorKind::invalid_argument, "the target's path is empty");
  return in_file(display_name(path), [&] {
    Target target = name_model(path, options);
    check_options(options, target);
    target.store->check(describe_update(target, options));
    return target;
  });
}

Target memory_target(const SaveOptions& options) {
  if (options.format.empty()) fail(ErrorKind::invalid_argument, "saving to memory needs a format");
  Target target{.format = &formats::by_id(options.format), .is_set = options.max_shard_size != 0};
  check_options(options, target);
  if (options.append) fail(ErrorKind::invalid_argument, "there is no file in memory to append to");
  return target;
}

stores::Update describe_update(const Target& target, const SaveOptions& options) {
  const Format& format = *target.format;
  stores::Update update{.model = target.model.filename(),
                        .root_lists_others = format.sharding != formats::Sharding::numbered,
                        .is_set = target.is_set,
                        .old_files = [&target] { return existing_files(target); },
                        .may_have_had_sidecars =
                            format.has_external_data || format.sharding == formats::Sharding::own,
                        .may_replace = options.force || options.append,
                        .may_replace_read_only = options.replace_read_only,
                        .appends = options.append,
                        .has_base = !options.base.empty(),
                        .is_durable = options.durable};
  if (target.is_set) update.other_roots = {update.model, target.index().filename()};
  if (format.read_folder != nullptr)
    update.folder_marks.assign(format.model_names.begin(), format.model_names.end());
  return update;
}

}  // namespace tenfold::saving
