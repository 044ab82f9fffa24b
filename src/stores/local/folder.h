/// Folders of this machine as stores.
#pragma once

#include <filesystem>
#include <memory>

#include "stores/writable.h"

namespace tenfold::stores {

/// It need not exist yet. An empty path is the working folder.
std::shared_ptr<const WritableStore> local_folder(const std::filesystem::path& path);

/// Opens a file, with the folder that it is in.
StoredFile local_file(const std::filesystem::path& path);

}  // namespace tenfold::stores
