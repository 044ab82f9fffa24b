/// TensorStore's OCDBT database, in which Orbax keeps the files of its Zarr arrays.
#pragma once

#include <cstdint>
#include <string_view>

#include "stores/store.h"

namespace tenfold::stores {

constexpr std::string_view ocdbt_manifest = "manifest.ocdbt";

/// The latest version of the database in this folder, with each key as a file. Its whole tree is
/// read and checked now, and may take up to `max_header_bytes` in memory.
StorePtr open_ocdbt(StorePtr folder, std::uint64_t max_header_bytes);

}  // namespace tenfold::stores
