#include "open/opener.h"

#include <tenfold/text.h>

#include <algorithm>

#include "architectures/expected.h"
#include "core/fail.h"
#include "formats/sets.h"
#include "io/file.h"
#include "io/job.h"
#include "model/config.h"
#include "model/payload.h"
#include "model/records.h"
#include "open/byte_parts.h"
#include "open/model_folder.h"
#include "open/packed.h"
#include "open/unrecognised.h"
#include "passes/checksums.h"
#include "stores/locate.h"
#include "stores/members.h"

namespace tenfold::opening {
namespace {

using formats::Format;

/// Runs a reader. What would be a caller's mistake elsewhere is the file's fault there.
template <class Body>
auto reading(const std::string& file, const Body& body) {
  try {
    return body();
  } catch (Error& error) {
    error.in_file(file);
    if (error.kind() != ErrorKind::invalid_argument && error.kind() != ErrorKind::cast) throw;
    Error fault(ErrorKind::invalid_file, error.message(), error.offset());
    if (error.tensor()) fault.in_tensor(*error.tensor());
    throw fault.in_file(error.file());
  }
}

bool may_try(const Format& format, const Limits& limits) {
  return format.id.empty() || formats::is_allowed(format.id, limits);
}

/// Tries a file as a zipped folder of one format after another. The zip is listed at most once.
class ZippedFolder {
 public:
  ZippedFolder(const formats::InputFile& file, std::span<const Format> table)
      : file_(file), table_(table) {}

  /// The folder, if it is of this format; otherwise null.
  stores::StorePtr of_format(const Format& format) {
    // Where the caller names the formats, a zip is parsed only for one of those.
    const bool is_wanted = !format.id.empty() || file_.limits().formats.empty();
    if (format.detect_folder == nullptr || !is_wanted || file_.zip() == nullptr) return nullptr;
    if (!folder_) {
      const auto owns_it = [&](const Format& each) {
        return each.is_own_zip != nullptr && each.is_own_zip(*file_.zip());
      };
      if (std::ranges::any_of(table_, owns_it)) return nullptr;
      folder_ = stores::zipped_folder(*file_.zip());
    }
    if (!format.detect_folder(*folder_)) return nullptr;
    // As in any folder, a finished model comes before the training checkpoint beside it.
    return format.id.empty() || !conventional_model(*folder_) ? folder_ : nullptr;
  }

 private:
  const formats::InputFile& file_;
  std::span<const Format> table_;
  stores::StorePtr folder_;
};

/// TensorFlow names a checkpoint by the prefix of its files, which is no file itself.
std::optional<stores::Place> index_of_prefix(const std::filesystem::path& path) try {
  return stores::locate(path.native() + ".index", stores::Looks::like_file);
} catch (const Error& error) {
  if (error.kind() == ErrorKind::cancelled) throw;
  return std::nullopt;
}

Archive finish(Archive archive, const std::string& label, const OpenOptions& options) {
  decode_records(archive);
  return in_file(label, [&] { return tenfold::open(std::move(archive), options); });
}

}  // namespace

stores::Place locate(const std::filesystem::path& path) {
  const std::string label = display_name(path);
  const bool looks_like_file = formats::by_extension(label) != nullptr || label.ends_with(".json");
  try {
    return stores::locate(path, formats::by_folder_extension(label) != nullptr
                                    ? stores::Looks::like_folder
                                : looks_like_file ? stores::Looks::like_file
                                                  : stores::Looks::like_either);
  } catch (const Error& error) {
    const auto index =
        error.kind() == ErrorKind::file_not_found ? index_of_prefix(path) : std::nullopt;
    if (!index) throw;
    return *index;
  }
}

void run_opening(const Execution& execution, const std::function<void()>& body) {
  Execution quiet = execution;
  quiet.progress = nullptr;
  io::Job(quiet, 0).run(1, [&] {
    io::File::CheckLater rewrites;
    body();
    rewrites.finish();
  });
}

Archive Opener::open(const std::filesystem::path& path, const OpenOptions& options) const {
  std::ranges::for_each(options.limits.formats, formats::by_id);
  return open(locate(path), display_name(path), options);
}

Archive Opener::open(const stores::Place& place, const std::string& label,
                     const OpenOptions& options) const {
  if (place.file.source) return open(place.file, options);

  const Format* format = nullptr;
  ModelFiles model;
  try {
    format =
        in_file(label, [&] { return format_of_folder(*place.folder, options.limits, table_); });
    if (format == nullptr) model = in_file(label, [&] { return model_in_folder(*place.folder); });
  } catch (const Error& error) {
    if (!place.no_such_file || error.kind() != ErrorKind::file_not_found) throw;
    if (const auto index = index_of_prefix(place.path); index && index->file.source)
      return open(index->file, options);
    std::rethrow_exception(place.no_such_file);
  }
  if (format != nullptr)
    return finish(read_folder(*format, place.folder, label, options), label, options);
  return open(*place.folder, model, label, options);
}

Archive Opener::open(const stores::Store& folder, const ModelFiles& model, const std::string& label,
                     const OpenOptions& options) const {
  if (model.shards.empty()) return open(folder.open_in_folder(model.root), options);
  return finish(read_shards(folder, model, label, options), label, options);
}

Archive Opener::open(const stores::StoredFile& file, const OpenOptions& options) const {
  std::ranges::for_each(options.limits.formats, formats::by_id);
  return finish(read_joined(file, options), file.source->name(), options);
}

Archive Opener::read_joined(const stores::StoredFile& file, const OpenOptions& options) const {
  if (const auto whole = join_counted_parts(file)) return read_file(*whole, options, anything);
  try {
    return read_file(file, options, anything);
  } catch (const Error& error) {
    const bool may_be_cut =
        error.kind() == ErrorKind::invalid_file || error.kind() == ErrorKind::limit;
    const auto whole = may_be_cut ? join_following_parts(file) : std::nullopt;
    if (!whole) throw;
    return read_file(*whole, options, anything);
  }
}

Archive Opener::read_file(const stores::StoredFile& stored, const OpenOptions& options,
                          Allowed allowed) const {
  return in_file(stored.source->name(), [&] {
    const formats::InputFile file(stored, options, member_reader());
    if (auto archive = read_by_table(file, allowed)) return *std::move(archive);
    // Where the caller names the formats, the file must itself be one of them.
    if (!options.limits.formats.empty()) reject_unrecognised(file);
    if (const auto inner = allowed.gzip ? gunzip(file) : std::nullopt)
      return read_file(*inner, options,
                       {.index = allowed.index, .gzip = false, .package = allowed.package});
    if (auto archive = allowed.package ? read_package(file) : std::nullopt)
      return *std::move(archive);
    reject_unrecognised(file);
  });
}

std::optional<Archive> Opener::read_by_table(const formats::InputFile& file,
                                             Allowed allowed) const {
  const std::string label = file.source()->name();
  const Limits& limits = file.limits();
  return reading(label, [&]() -> std::optional<Archive> {
    ZippedFolder zipped(file, table_);
    for (const Format& format : table_) {
      if (!may_try(format, limits) || (!allowed.index && format.id.empty())) continue;
      if (format.detect != nullptr && format.detect(file)) {
        Archive archive = format.read(file);
        add_version(archive, file.source()->version());
        origin_of(archive) = std::make_shared<const Origin>(file.folder());
        if (format.id.empty()) return archive;
        set_format(archive, std::string(format.id));
        return passes::attach_checksums(std::move(archive), file);
      }
      if (const auto folder = allowed.package ? zipped.of_format(format) : nullptr)
        return read_folder(format, folder, label, file.options());
    }
    return std::nullopt;
  });
}

std::optional<Archive> Opener::read_package(const formats::InputFile& file) const {
  const auto package = Package::of(file);
  if (!package) return std::nullopt;
  const std::string label = file.source()->name();
  const stores::StorePtr& folder = package->folder();
  if (const Format* format = format_of_folder(*folder, file.limits(), table_))
    return read_folder(*format, folder, label, file.options());

  const auto read = [&](const ModelFiles& model, const OpenOptions& options) {
    if (!model.shards.empty()) return read_shards(*folder, model, label, options);
    return read_file(folder->open_in_folder(model.root), options,
                     {.index = true, .gzip = true, .package = false});
  };
  const OpenOptions quiet{.limits = file.limits()};
  const auto model = package->find_model([&](const ModelFiles& each) { return read(each, quiet); });
  if (!model) return std::nullopt;
  Archive archive = read(*model, file.options());
  package->add_checks(archive);
  return archive;
}

Archive Opener::read_shards(const stores::Store& folder, const ModelFiles& model,
                            const std::string& label, const OpenOptions& options) const {
  return reading(label, [&] {
    require_whole_set(model.shards);
    formats::IndexJson index;
    for (const std::filesystem::path shard : model.shards)
      index.whole_files.push_back(shard.filename());
    const formats::ReadContext context(folder.open_in_folder(model.root).folder, label, options,
                                       member_reader());
    Archive archive = formats::sets::read_listed(context, std::move(index), "");
    origin_of(archive) = std::make_shared<const Origin>(context.folder());
    return archive;
  });
}

Archive Opener::read_folder(const Format& format, const stores::StorePtr& folder,
                            const std::string& label, const OpenOptions& options) const {
  Archive archive =
      reading(label, [&] { return format.read_folder({folder, label, options, member_reader()}); });
  if (format.id.empty()) return archive;
  set_format(archive, std::string(format.id));
  origin_of(archive) = std::make_shared<const Origin>(folder);
  if (archive.payload() && archive.payload()->has_inferred_shapes) {
    if (const auto config = Config::read(*folder, "config.json"))
      in_file(label, [&] { architectures::require_whole_shapes(archive, *config); });
  }
  return archive;
}

formats::MemberReader Opener::member_reader() const {
  return [opener = *this](const stores::StoredFile& member, const OpenOptions& options) {
    return opener.read_file(member, options, {.index = false, .gzip = false, .package = false});
  };
}

}  // namespace tenfold::opening
