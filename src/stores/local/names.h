/// The names in local folders.
#pragma once

#include <filesystem>

#include "io/descriptor.h"

namespace tenfold::stores {

/// The parent, or "." for a bare name.
std::filesystem::path folder_of(const std::filesystem::path& file);

/// Whether anything has this name, even a link that leads nowhere.
bool name_exists(const std::filesystem::path& path);

/// Whether nobody may write to the file, or this user may not. False if it is not there.
bool is_read_only(const std::filesystem::path& path);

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
  io::Descriptor folder_;
};

/// Puts the names in a file's folder on the disk.
void sync_folder_of(const std::filesystem::path& file);

}  // namespace tenfold::stores
