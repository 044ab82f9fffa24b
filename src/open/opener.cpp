#include "open/opener.h"

#include <tenfold/text.h>

#include <algorithm>

#include "core/fail.h"
#include "model/records.h"
#include "open/model_folder.h"
#include "open/unrecognised.h"
#include "passes/checksums.h"
#include "stores/locate.h"
#include "stores/zip.h"

namespace tenfold::opening {
namespace {

using formats::Format;

/// Runs a reader. What would be a caller's mistake elsewhere is the file's fault there.
Archive reading(const std::string& file, const std::function<Archive()>& body) {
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

Archive finish(Archive archive, const std::string& label, const OpenOptions& options) {
  decode_records(archive);
  return in_file(label, [&] { return tenfold::open(std::move(archive), options); });
}

}  // namespace

Archive Opener::open(const std::filesystem::path& path, const OpenOptions& options) const {
  std::ranges::for_each(options.limits.formats, formats::by_id);
  const std::string label = display_name(path);
  const stores::Place place =
      stores::locate(path, formats::by_extension(label) != nullptr || label.ends_with(".json"));
  if (place.file.source) return open(place.file, options);

  const Format* format = nullptr;
  stores::StoredFile model;
  try {
    format = in_file(label, [&] { return format_of_folder(*place.folder, options.limits); });
    if (format == nullptr)
      model = place.folder->open_in_folder(
          in_file(label, [&] { return model_in_folder(*place.folder); }));
  } catch (const Error& error) {
    if (place.no_such_file && error.kind() == ErrorKind::file_not_found)
      std::rethrow_exception(place.no_such_file);
    throw;
  }
  return format != nullptr
             ? finish(read_folder(*format, place.folder, label, options), label, options)
             : open(model, options);
}

Archive Opener::open(const stores::StoredFile& file, const OpenOptions& options) const {
  std::ranges::for_each(options.limits.formats, formats::by_id);
  return finish(read_file(file, options, false), file.source->name(), options);
}

Archive Opener::read_file(const stores::StoredFile& stored, const OpenOptions& options,
                          bool is_member) const {
  const std::string label = stored.source->name();
  return reading(label, [&] {
    const formats::InputFile file(stored, options, member_reader());
    stores::StorePtr zipped;
    for (const Format& format : table_) {
      if (!may_try(format, options.limits) || (is_member && format.id.empty())) continue;
      if (format.detect != nullptr && format.detect(file)) {
        Archive archive = format.read(file);
        add_version(archive, stored.source->version());
        if (format.id.empty()) return archive;
        set_format(archive, std::string(format.id));
        return passes::attach_checksums(std::move(archive), file);
      }
      // Where the caller names the formats, a zip is parsed only for one of those.
      const bool may_unzip = !is_member && (!format.id.empty() || options.limits.formats.empty());
      if (format.detect_folder == nullptr || !may_unzip || file.zip() == nullptr) continue;
      if (!zipped) zipped = stores::zipped_folder(*file.zip());
      if (format.detect_folder(*zipped)) return read_folder(format, zipped, label, options);
    }
    reject_unrecognised(file);
  });
}

Archive Opener::read_folder(const Format& format, const stores::StorePtr& folder,
                            const std::string& label, const OpenOptions& options) const {
  Archive archive =
      reading(label, [&] { return format.read_folder({folder, label, options, member_reader()}); });
  if (!format.id.empty()) set_format(archive, std::string(format.id));
  return archive;
}

const Format* Opener::format_of_folder(const stores::Store& folder, const Limits& limits) const {
  const auto found = std::ranges::find_if(table_, [&](const Format& format) {
    return format.detect_folder != nullptr && may_try(format, limits) &&
           format.detect_folder(folder);
  });
  return found != table_.end() ? &*found : nullptr;
}

formats::MemberReader Opener::member_reader() const {
  return [opener = *this](const stores::StoredFile& member, const OpenOptions& options) {
    return opener.read_file(member, options, true);
  };
}

}  // namespace tenfold::opening
