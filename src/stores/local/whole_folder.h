/// Folders that appear at once.
#pragma once

#include <cstdint>
#include <filesystem>

#include "os/files.h"
#include "stores/writable.h"

namespace tenfold::stores {

/// A folder that is built beside its place. It is removed unless it gets there.
class HiddenFolder {
 public:
  explicit HiddenFolder(const std::filesystem::path& target);
  HiddenFolder(const HiddenFolder&) = delete;
  HiddenFolder& operator=(const HiddenFolder&) = delete;
  ~HiddenFolder();

  const std::filesystem::path& path() const { return path_; }

  /// Throws if the target is there and not empty.
  void publish() const;
  /// Changes places with the folder at the target, which then goes when this does.
  void replace() const;

 private:
  std::filesystem::path target_;
  std::filesystem::path path_;
  os::Descriptor lock_;
};

/// `WritableStore::commit` for a folder that is replaced as a whole. Returns its size.
std::uint64_t replace_folder(const std::filesystem::path& folder, const Update& update,
                             io::Job& job);

}  // namespace tenfold::stores
