#pragma once

#include <tenfold/byte_source.h>

#include <filesystem>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

namespace tenfold::io {

/// Opens the files that a file names: its shards and its external data.
class Resolver {
 public:
  /// For a file in memory, which has no siblings.
  Resolver() = default;
  explicit Resolver(const std::filesystem::path& file)
      : folder_(std::filesystem::absolute(file).parent_path()) {}

  /// Refuses absolute paths and "..".
  static void check_name(std::string_view name);

  /// Checks the name. Follows symbolic links, which model caches are made of.
  SourcePtr open(std::string_view name) const;

  /// The files in the folder, sorted, and with `recursive` those below it too.
  std::vector<std::string> list(bool recursive) const;

 private:
  std::optional<std::filesystem::path> folder_;
};

}  // namespace tenfold::io
