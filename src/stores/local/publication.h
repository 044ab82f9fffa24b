#pragma once

#include <cstdint>
#include <filesystem>
#include <vector>

#include "stores/writable.h"

namespace tenfold::stores {

/// `WritableStore::commit` for a local folder that exists.
std::vector<std::uint64_t> publish(const std::filesystem::path& folder, const Update& update,
                                   io::Job& job);

}  // namespace tenfold::stores
