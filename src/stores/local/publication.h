#pragma once

#include <cstdint>
#include <filesystem>
#include <vector>

#include "stores/writable.h"

namespace tenfold::stores {

/// `WritableStore::commit` for a local folder that exists.
std::vector<std::uint64_t> publish(const std::filesystem::path& folder, const Update& update,
                                   io::Job& job);

/// `WritableStore::commit_folder` for a local folder.
void publish_folder(const std::filesystem::path& folder, std::span<const PlacedUpdate> updates,
                    io::Job& job);

}  // namespace tenfold::stores
