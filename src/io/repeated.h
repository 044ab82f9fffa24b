#pragma once

#include <tenfold/byte_source.h>

#include <cstdint>

namespace tenfold::io {

/// Returns a source of `size` bytes that repeats `element`, or is all zeros if `element` is empty.
SourcePtr repeated(Buffer element, std::uint64_t size);

}  // namespace tenfold::io
