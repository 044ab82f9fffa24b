/// The filters that HDF5 itself has only as plugins. Each gives at most `most` bytes, and throws
/// `ErrorKind::unsupported` if this build lacks the library that it needs.
#pragma once

#include <tenfold/buffer.h>

#include <cstdint>

#include "core/cursor.h"

namespace tenfold::formats::hdf5 {

Buffer undo_blosc(const Buffer& in, Cursor values, std::uint64_t most);
Buffer undo_zstd(const Buffer& in, Cursor values, std::uint64_t most);
Buffer undo_lz4(const Buffer& in, Cursor values, std::uint64_t most);
Buffer undo_bitshuffle(const Buffer& in, Cursor values, std::uint64_t most);

}  // namespace tenfold::formats::hdf5
