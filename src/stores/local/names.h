/// The names in local folders.
#pragma once

#include <filesystem>

#include "os/files.h"

namespace tenfold::stores {

/// The parent, or "." for a bare name.
std::filesystem::path folder_of(const std::filesystem::path& file);

/// It is no error if there is none.
void remove_file(const std::filesystem::path& path);

/// Waits for other writers of a file's folder, and keeps them out while it lives. Where folders
/// cannot be locked, as on NFS, it does neither.
class FolderLock {
 public:
  explicit FolderLock(const std::filesystem::path& file);
  FolderLock(const FolderLock&) = delete;
  FolderLock& operator=(const FolderLock&) = delete;
  ~FolderLock();

 private:
  os::Descriptor folder_;
};

/// Puts the names in a file's folder on the disk.
void sync_folder_of(const std::filesystem::path& file);

}  // namespace tenfold::stores
