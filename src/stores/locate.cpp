#include "stores/locate.h"

#include <tenfold/text.h>

#include "stores/local/folder.h"
#include "stores/servers.h"

namespace tenfold::stores {

bool is_url(const std::filesystem::path& path) {
  const std::string_view text = path.native();
  const auto end = text.find("://");
  constexpr std::string_view of_schemes =
      "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789+";
  return end != 0 && end != std::string_view::npos && text.find_first_not_of(of_schemes) == end;
}

Place locate(const std::filesystem::path& path, Looks looks) {
  if (is_url(path)) return locate_url(path, looks);
  if (std::error_code ignored; std::filesystem::is_directory(path, ignored))
    return {.folder = local_folder(path)};
  return {.file = local_file(path)};
}

bool names_folder(const std::filesystem::path& path) {
  if (is_url(path)) return url_names_folder(path);
  std::error_code ignored;
  return !path.has_filename() || std::filesystem::is_directory(path, ignored);
}

std::shared_ptr<const WritableStore> store_for_saving(const std::filesystem::path& file) {
  return is_url(file) ? store_for_url(file) : local_folder(file.parent_path());
}

std::filesystem::path anchored(const std::filesystem::path& path) {
  return is_url(path) ? path : std::filesystem::absolute(path);
}

}  // namespace tenfold::stores

std::string tenfold::display_name(const std::filesystem::path& source) {
  return stores::is_url(source) ? stores::display_url(source) : source.native();
}
