#include <tenfold/open.h>

#include "core/fail.h"
#include "core/text.h"
#include "formats/table.h"
#include "io/file.h"
#include "model/records.h"
#include "open/model_folder.h"
#include "open/read_file.h"
#include "open/set.h"
#include "open/unrecognised.h"
#include "stores/http/client.h"
#include "stores/http/object.h"

namespace tenfold {
namespace {

namespace fs = std::filesystem;
using formats::InputFile;

Archive open_source(const SourcePtr& source, const fs::path& path, const OpenOptions& options) {
  std::ranges::for_each(options.limits.formats, formats::by_id);
  Archive whole = opening::reading(*source, [&] {
    const InputFile file(source, path, options);
    if (auto archive = opening::read_format(file)) return *std::move(archive);
    if (opening::first_text(as_text(file.head())).starts_with('{'))
      return opening::read_set(file, options);
    if (!options.limits.formats.empty()) formats::refuse_format(options.limits);
    opening::reject_unrecognised(file, path);
  });
  decode_records(whole);
  return in_file(source->name(),
                 [&] { return select(std::move(whole), options.include, options.exclude); });
}

SourcePtr open_remote_folder(const http::Location& location) {
  const io::Resolver folder = http::open_folder(location);
  return folder.open(in_file(location.name, [&] { return opening::model_in_folder(folder); }));
}

/// A server does not say whether a name is a folder's, so one that is no file's is tried as that.
SourcePtr open_remote(const http::Location& location) {
  if (location.is_folder()) return open_remote_folder(location);
  try {
    return http::open_file(location);
  } catch (const Error& error) {
    const bool is_absent = error.kind() == ErrorKind::file_not_found ||
                           dynamic_cast<const http::Forbidden*>(&error) != nullptr;
    if (!is_absent || formats::by_extension(location.name) != nullptr ||
        location.name.ends_with(".json"))
      throw;
    try {
      return open_remote_folder(location);
    } catch (const Error& as_folder) {
      if (as_folder.kind() != ErrorKind::file_not_found) throw;
    }
    throw;
  }
}

Archive open_url(const std::string& url, const OpenOptions& options) {
  // Waiting for a server can be cancelled, but is not progress.
  Execution execution = options.execution;
  execution.progress = nullptr;
  Archive archive;
  io::Job(execution, 0).run(1, [&] {
    const SourcePtr source = open_remote(http::Location(url));
    archive = open_source(source, source->name(), options);
  });
  return archive;
}

}  // namespace

Archive open(const fs::path& path, const OpenOptions& options) {
  if (http::is_url(path)) return open_url(path.native(), options);
  std::error_code ignored;
  const fs::path file =
      fs::is_directory(path, ignored)
          ? path / in_file(path.native(),
                           [&] { return opening::model_in_folder(io::Resolver::in(path)); })
          : path;
  return open_source(std::make_shared<io::File>(file), file, options);
}

Archive open(Archive archive, const OpenOptions& options) {
  return select(std::move(archive), options.include, options.exclude);
}

Archive open(Buffer buffer, const OpenOptions& options) {
  return open_source(make_source(std::move(buffer)), {}, options);
}

Archive open(const SourcePtr& source, const OpenOptions& options) {
  if (!source) fail(ErrorKind::invalid_argument, "the source is null");
  return open_source(source, {}, options);
}

}  // namespace tenfold
