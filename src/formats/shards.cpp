#include "formats/shards.h"

#include <fnmatch.h>

#include "core/checked.h"

namespace tenfold::formats {

std::string shard_name(const std::filesystem::path& model, std::size_t number, std::size_t count) {
  return model.parent_path() / fmt::format("{}-{:05}-of-{:05}{}", model.stem().native(), number,
                                           count, model.extension().native());
}

bool has_shard_name(const std::filesystem::path& file) {
  // A name from a zip may have a NUL in it, at which fnmatch would stop.
  return file.native().find('\0') == std::string::npos &&
         ::fnmatch("*-[0-9][0-9][0-9][0-9][0-9]-of-[0-9][0-9][0-9][0-9][0-9]", file.stem().c_str(),
                   0) == 0;
}

std::filesystem::path model_of_shard(const std::filesystem::path& shard) {
  const std::string stem = shard.stem();
  return shard.parent_path() /
         (stem.substr(0, stem.size() - std::string_view("-00001-of-00002").size()) +
          shard.extension().native());
}

ShardPlace place_of_shard(const std::filesystem::path& shard) {
  const std::string stem = shard.stem();
  const std::string numbers = stem.substr(stem.size() - std::string_view("00001-of-00002").size());
  return {.number = std::stoul(numbers),
          .count = std::stoul(numbers.substr(numbers.rfind('-') + 1))};
}

std::vector<std::span<const Archive::Entry>> split(const Archive& archive, std::uint64_t max_size) {
  std::vector<std::span<const Archive::Entry>> runs;
  auto first = archive.begin();
  std::uint64_t size = 0;
  for (auto entry = first; max_size != 0 && entry != archive.end(); ++entry) {
    size = checked_add(size, entry->tensor.nbytes());
    if (size > max_size && entry != first) {
      runs.emplace_back(std::exchange(first, entry), entry);
      size = entry->tensor.nbytes();
    }
  }
  runs.emplace_back(first, archive.end());
  return runs;
}

}  // namespace tenfold::formats
