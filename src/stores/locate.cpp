#include "stores/locate.h"

#include "core/fail.h"
#include "stores/http/bucket.h"
#include "stores/http/client.h"
#include "stores/http/hub_cache.h"
#include "stores/http/object.h"
#include "stores/local/folder.h"

namespace tenfold::stores {
namespace {

Place locate_on_server(const http::Location& location, Looks looks) try {
  if (location.is_folder() || looks == Looks::like_folder)
    return {.folder = http::open_folder(location)};
  return {.file = http::open_file(location)};
} catch (const Error& error) {
  const bool is_absent = error.kind() == ErrorKind::file_not_found ||
                         dynamic_cast<const http::Forbidden*>(&error) != nullptr;
  if (!is_absent || looks == Looks::like_file) throw;
  return {.folder = http::open_folder(location), .no_such_file = std::current_exception()};
}

}  // namespace

Place locate(const std::filesystem::path& path, Looks looks) {
  if (http::is_url(path)) {
    const http::Location location(path);
    const auto copy = http::offline_copy(location);
    if (copy) return locate(*copy, looks);
    Place place = locate_on_server(location, looks);
    if (place.no_such_file) place.path = path;
    return place;
  }
  if (std::error_code ignored; std::filesystem::is_directory(path, ignored))
    return {.folder = local_folder(path)};
  return {.file = local_file(path)};
}

bool names_folder(const std::filesystem::path& path) {
  if (http::is_url(path)) return http::Location(path).is_folder();
  std::error_code ignored;
  return !path.has_filename() || std::filesystem::is_directory(path, ignored);
}

std::shared_ptr<const WritableStore> store_for_saving(const std::filesystem::path& file) {
  return http::is_url(file) ? http::bucket_of(file) : local_folder(file.parent_path());
}

std::filesystem::path anchored(const std::filesystem::path& path) {
  return http::is_url(path) ? path : std::filesystem::absolute(path);
}

}  // namespace tenfold::stores
