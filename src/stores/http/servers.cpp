#include "stores/servers.h"

#include "stores/http/bucket.h"
#include "stores/http/client.h"
#include "stores/http/hub_cache.h"
#include "stores/http/object.h"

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

Place locate_url(const std::filesystem::path& url, Looks looks) {
  const http::Location location(url);
  if (const auto copy = http::offline_copy(location)) return locate(*copy, looks);
  Place place = locate_on_server(location, looks);
  if (place.no_such_file) place.path = url;
  return place;
}

bool url_names_folder(const std::filesystem::path& url) { return http::Location(url).is_folder(); }

std::shared_ptr<const WritableStore> store_for_url(const std::filesystem::path& url) {
  return http::bucket_of(url);
}

std::string display_url(const std::filesystem::path& url) { return http::Location(url).name; }

}  // namespace tenfold::stores
