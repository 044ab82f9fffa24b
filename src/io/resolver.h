#pragma once

#include <tenfold/byte_source.h>

#include <filesystem>
#include <optional>
#include <string_view>

namespace tenfold::io {

/// Opens the files that a file names: its shards and its external data.
class Resolver {
 public:
  /// For a file in memory, which has no siblings.
  Resolver() = default;
  explicit Resolver(const std::filesystem::path& file)
      : folder_(std::filesystem::absolute(file).parent_path()) {}

  /// Refuses absolute paths and "..". Follows symbolic links, which model caches are made of.
  SourcePtr open(std::string_view name) const;

 private:
  std::optional<std::filesystem::path> folder_;
};

}  // namespace tenfold::io
