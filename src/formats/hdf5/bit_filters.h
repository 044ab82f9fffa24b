/// HDF5's two built-in filters that store each element in fewer bits. Each function decodes the
/// stored chunk `in` with the filter's parameters `values`, and rejects the chunk if it would
/// unpack to more than `most` bytes.
#pragma once

#include <tenfold/buffer.h>

#include <cstdint>

#include "core/cursor.h"

namespace tenfold::formats::hdf5 {

/// Undoes the n-bit filter, which drops the bits that a type does not use. They come back as zeros.
Buffer undo_nbit(const Buffer& in, Cursor values, std::uint64_t most);

/// Undoes the scale-offset filter, which stores each element's distance from the chunk's minimum.
Buffer undo_scaleoffset(const Buffer& in, Cursor values, std::uint64_t most);

}  // namespace tenfold::formats::hdf5
