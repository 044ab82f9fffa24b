#pragma once

#include <cstddef>
#include <cstdint>
#include <optional>
#include <span>

#include "formats/hdf5/reader.h"

namespace tenfold::formats::hdf5 {

/// Returns the offset of the HDF5 signature, or nullopt if there is none. It is at 0 or, after a
/// user block, at a power of two from 512 up. `head` is the first bytes of `source`; the offsets
/// beyond it are read in one batch.
std::optional<std::uint64_t> find_superblock(const ByteSource& source,
                                             std::span<const std::byte> head);

/// Parses the superblock at `offset`. Rejects a file that is truncated, or that is marked as open
/// for writing other than in single-writer, multiple-reader (SWMR) mode.
File read_superblock(const SourcePtr& source, std::uint64_t offset, const Limits& limits);

}  // namespace tenfold::formats::hdf5
