#pragma once

#include <tenfold/save.h>

#include <filesystem>
#include <vector>

#include "formats/format.h"

namespace tenfold::saving {

/// Where a save goes, and in which format.
struct Target {
  const formats::Format* format = nullptr;
  /// The one file that the model is if it is not split. Empty for memory.
  std::filesystem::path model{};
  /// Whether the path names a folder or a set of files, which is then replaced as a whole.
  bool is_set = false;
  bool is_folder = false;
  /// Whether the path names the index, which is then written even for one shard.
  bool needs_index = false;
  /// Whether the paths are s3 URLs.
  bool is_remote = false;

  std::filesystem::path index() const;
};

/// Also checks the options against the format.
Target resolve_target(const std::filesystem::path& path, const SaveOptions& options);

/// The local files that hold a model at the target now. The one that it opens by is first.
std::vector<std::filesystem::path> existing_files(const Target& target);

/// Throws if there are any.
void refuse_existing(const Target& target);

/// Makes the folder of a set.
void make_folder(const Target& target, bool durable);

}  // namespace tenfold::saving
