#pragma once

#include <cstddef>
#include <cstdint>
#include <span>

namespace tenfold::formats::hdf5 {

/// Bob Jenkins's lookup3 hash, which HDF5 uses to checksum metadata and to index names.
std::uint32_t lookup3(std::span<const std::byte> bytes);

/// Fletcher's checksum of big-endian 16-bit words, which checks chunks.
std::uint32_t fletcher32(std::span<const std::byte> bytes);

}  // namespace tenfold::formats::hdf5
