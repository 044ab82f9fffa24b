#pragma once

#include <tenfold/save.h>

#include <filesystem>
#include <memory>

#include "formats/format.h"
#include "stores/writable.h"

namespace tenfold::saving {

/// Where a save goes, and in which format.
struct Target {
  const formats::Format* format = nullptr;
  /// The one file that the model is if it is not split, and the store that it is in. Both are empty
  /// for memory.
  std::filesystem::path model{};
  std::shared_ptr<const stores::WritableStore> store{};
  /// Whether the path names a folder or a set of files, which is then replaced as a whole.
  bool is_set = false;
  bool is_folder = false;
  /// Whether the path names the index, which is then written even for one shard.
  bool needs_index = false;

  /// The index that the model has if it is split.
  std::filesystem::path index() const;
};

/// The format of the target if that is one which is a folder, as Zarr is; otherwise null.
const formats::Format* folder_format_of(const std::filesystem::path& path,
                                        const SaveOptions& options);

/// Throws if the options do not suit the format, or the store would refuse the save.
Target resolve_target(const std::filesystem::path& path, const SaveOptions& options);
Target memory_target(const SaveOptions& options);

/// What the store needs to know of a save, but for the new files. It points at `target`.
stores::Update describe_update(const Target& target, const SaveOptions& options);

}  // namespace tenfold::saving
