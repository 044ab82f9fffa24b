#include "stores/locate.h"

#include <tenfold/error.h>
#include <tenfold/text.h>

#include "stores/local/folder.h"
#include "stores/servers.h"

namespace tenfold::stores {
namespace {

/// Whether the path is like "org/name", and no local folder is called "org".
bool may_be_hub_id(const std::filesystem::path& path) {
  std::error_code ignored;
  return path.is_relative() && path.has_filename() &&
         std::distance(path.begin(), path.end()) == 2 &&
         !std::filesystem::exists(path.parent_path(), ignored);
}

}  // namespace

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
  try {
    return {.file = local_file(path)};
  } catch (Error& error) {
    if (error.kind() != ErrorKind::file_not_found || looks != Looks::like_either ||
        !may_be_hub_id(path))
      throw;
    throw error.suggest("; for a model on the Hugging Face Hub, put hf:// before its name", {});
  }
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
