/// From a path or a URL to a store. Nothing outside stores/ tells the two apart.
#pragma once

#include <exception>
#include <filesystem>
#include <memory>

#include "stores/store.h"
#include "stores/writable.h"

namespace tenfold::stores {

/// What a path leads to: a file, or else a folder.
struct Place {
  /// Its source is null for a folder.
  StoredFile file{};
  StorePtr folder{};
  /// A server does not say whether a name is a folder's, so one that is no file's is taken for a
  /// folder. This is the error to report if the folder turns out to hold nothing.
  std::exception_ptr no_such_file{};
  /// The name that was no file's, in that case.
  std::filesystem::path path{};
};

/// What a server is asked for, by the look of a name that does not end with "/".
enum class Looks : std::uint8_t { like_file, like_folder, like_either };

Place locate(const std::filesystem::path& path, Looks looks);

/// Whether a target is a folder: it ends with "/", or is one already.
bool names_folder(const std::filesystem::path& path);

/// The store that a file at this path would be saved in. Throws if it can only be read.
std::shared_ptr<const WritableStore> store_for_saving(const std::filesystem::path& file);

/// The same place, named so that a change of the working folder does not move it.
std::filesystem::path anchored(const std::filesystem::path& path);

}  // namespace tenfold::stores
