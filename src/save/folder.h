/// Saving a model folder: one or more sets of weights, and the files that go with them.
#pragma once

#include <tenfold/save.h>

#include <cstdint>
#include <filesystem>
#include <string>
#include <vector>

namespace tenfold::saving {

struct FolderContents {
  struct Weights {
    /// The path in the folder that they have if they are one file.
    std::string name;
    Archive archive;
    std::uint64_t max_shard_size;
  };
  struct File {
    std::string name;
    SourcePtr bytes;
    /// Files that would contradict it if an older model has left them in the folder.
    std::vector<std::string> outdates{};
  };

  std::vector<File> companions{};
  std::vector<Weights> weights{};
  /// They appear after all else, in order. There is at least one.
  std::vector<File> configs{};
};

/// Writes the folder, or with `dry_run` throws what that would before its first byte. The plan
/// lists the weights' files.
SavePlan to_folder(FolderContents contents, const std::filesystem::path& path,
                   const SaveOptions& options, bool dry_run);

}  // namespace tenfold::saving
