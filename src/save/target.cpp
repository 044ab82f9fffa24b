#include "save/target.h"

#include <fmt/format.h>

#include <algorithm>
#include <bit>
#include <set>

#include "core/fail.h"
#include "core/text.h"
#include "formats/shards.h"
#include "formats/table.h"
#include "io/file.h"
#include "io/leftovers.h"
#include "io/names.h"
#include "layouts/ggml.h"
#include "open/index_json.h"
#include "stores/http/location.h"

namespace tenfold::saving {
namespace {

namespace fs = std::filesystem;
using formats::Format;

const Format& choose_format(const fs::path& model, const SaveOptions& options) {
  if (!options.format.empty()) return formats::by_id(options.format);
  if (const Format* format = formats::by_extension(model)) return *format;
  throw Error(ErrorKind::invalid_argument, "no format goes by this extension")
      .suggest("; pass {} with one of " + formats::list_ids(), {{"format"}});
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

void check_remote(const http::Location& location, const SaveOptions& options) {
  if (location.service.kind != http::Service::Kind::s3)
    fail(ErrorKind::invalid_argument, "of URLs, only s3:// can be written to");
  if (options.append || !options.base.empty())
    throw Error(ErrorKind::invalid_argument, "")
        .suggest("{} and {} need a local target", {{"append", "true"}, {"base"}});
}

/// An index can name any file, so only those that are named as its own shards count.
std::set<fs::path> shards_in_index(const Target& target) {
  std::set<fs::path> shards;
  try {
    const OpenOptions options;
    const formats::InputFile index(std::make_shared<io::File>(target.index()), {}, options);
    for (const auto& [tensor, name] : opening::read_index(index).weight_map) {
      const bool own =
          formats::has_shard_name(name) && name.starts_with(target.model.stem().native() + '-');
      if ((own || io::is_interim_name(name)) && name.find('/') == std::string::npos)
        shards.insert(target.model.parent_path() / name);
    }
  } catch (const Error&) {
    return {};  // Without an index that reads, no file is known to belong to it.
  }
  return shards;
}

}  // namespace

fs::path Target::index() const { return fs::path(model) += opening::index_suffix; }

Target resolve_target(const fs::path& path, const SaveOptions& options) {
  return in_file(display_name(path), [&] {
    const bool is_remote = http::is_url(path);
    if (is_remote) check_remote(http::Location(path), options);
    std::error_code ignored;
    const bool is_folder =
        is_remote ? http::Location(path).is_folder()
                  : !path.empty() && (!path.has_filename() || fs::is_directory(path, ignored));
    Target target{.is_folder = is_folder,
                  .needs_index = !is_folder && path.native().ends_with(opening::index_suffix),
                  .is_remote = is_remote};
    target.is_set = is_folder || target.needs_index || options.max_shard_size != 0;
    target.model = is_folder            ? path / "model.safetensors"
                   : target.needs_index ? path.parent_path() / path.stem().stem()
                                        : path;
    // A folder that is named like a file still says which format is meant.
    target.format = &choose_format(
        is_folder && formats::by_extension(path) != nullptr ? path : target.model, options);
    const auto& usual = target.format->model_names;
    if (is_folder) target.model.replace_extension(target.format->extensions[0]);
    if (is_folder && target.format->sharding == formats::Sharding::index_json)
      target.model.replace_filename(usual[0]);
    if (target.is_set && target.format->sharding == formats::Sharding::numbered &&
        formats::has_shard_name(target.model))
      target.model.replace_filename(formats::model_of_shard(target.model));
    check_options(options, target);
    return target;
  });
}

std::vector<fs::path> existing_files(const Target& target) {
  std::vector<fs::path> paths{target.model};
  if (std::error_code absent;
      target.is_set && target.format->sharding != formats::Sharding::index_json) {
    std::set<fs::path> shards;
    for (const auto& entry :
         fs::directory_iterator(fs::absolute(target.model).parent_path(), absent)) {
      const fs::path name = entry.path().filename();
      if (formats::has_shard_name(name) && formats::model_of_shard(name) == target.model.filename())
        shards.insert(target.model.parent_path() / name);
    }
    paths.insert(paths.end(), shards.begin(), shards.end());
  } else if (target.is_set) {
    paths.push_back(target.index());
    for (const fs::path& shard : shards_in_index(target)) paths.push_back(shard);
  }
  std::erase_if(paths, [](const fs::path& path) { return !io::name_exists(path); });
  return paths;
}

void refuse_existing(const Target& target) {
  if (const auto existing = existing_files(target); !existing.empty()) io::fail_exists(existing[0]);
}

void make_folder(const Target& target, bool durable) {
  if (!target.is_set || target.is_remote) return;
  std::vector<fs::path> missing;
  for (fs::path path = target.model.parent_path(); !path.empty() && !io::name_exists(path);
       path = path.parent_path())
    missing.push_back(path);
  std::error_code reported_when_writing;
  fs::create_directories(target.model.parent_path(), reported_when_writing);
  if (durable) std::ranges::for_each(missing, io::sync_folder_of);
}

}  // namespace tenfold::saving
