#include "open/model_folder.h"

#include <algorithm>
#include <string>
#include <vector>

#include "core/fail.h"
#include "core/text.h"
#include "formats/index_json.h"
#include "formats/shards.h"
#include "formats/table.h"

namespace tenfold::opening {

namespace fs = std::filesystem;
using formats::has_shard_name;
using formats::index_suffix;

namespace {

std::vector<std::string> conventional_names() {
  std::vector<std::string> names;
  for (const formats::Format& format : formats::all()) {
    if (format.detect_folder != nullptr) continue;
    for (const std::string_view name : format.model_names)
      names.insert(names.end(), {std::string(name), fmt::format("{}{}", name, index_suffix)});
  }
  return names;
}

}  // namespace

std::vector<std::string> names_that_folders_open_by() {
  std::vector<std::string> names;
  for (const formats::Format& format : formats::readers()) {
    if (format.detect_folder != nullptr)
      names.insert(names.end(), format.model_names.begin(), format.model_names.end());
  }
  std::ranges::move(conventional_names(), std::back_inserter(names));
  return names;
}

std::string model_in_folder(const stores::Store& folder) {
  for (const std::string& name : conventional_names()) {
    if (folder.holds(name)) return name;
  }
  std::vector<std::string> indexes;
  std::vector<std::string> files;
  for (const std::string& name : folder.list(false)) {
    if (name.starts_with('.')) continue;
    if (name.ends_with(index_suffix)) indexes.push_back(name);
    if (formats::by_extension(name) != nullptr) files.push_back(name);
  }

  // Shards belong to the file that they are named after, or to the first of them.
  const auto is_numbered = [](const fs::path& file) {
    const auto* format = formats::by_extension(file);
    return format != nullptr && format->sharding == formats::Sharding::numbered;
  };
  const std::vector<std::string> all = files;
  std::erase_if(files, [&](const fs::path& file) {
    if (!has_shard_name(file)) return false;
    if (is_numbered(file)) return file.native().find("-00001-of-") == std::string::npos;
    return std::ranges::count(all, formats::model_of_shard(file).native()) != 0;
  });
  std::vector<std::string>& candidates = indexes.empty() ? files : indexes;
  if (candidates.empty()) fail(ErrorKind::file_not_found, "the folder holds no tensor file");
  if (std::ranges::all_of(candidates, has_shard_name) && !is_numbered(candidates[0])) {
    fail(ErrorKind::file_not_found, "the folder holds shards ({}) but not their {}",
         quote_some(candidates), index_suffix);
  }
  if (candidates.size() > 1) {
    fail(ErrorKind::invalid_argument, "the folder holds several tensor files; name one of {}",
         quote_some(candidates));
  }
  return candidates[0];
}

}  // namespace tenfold::opening
