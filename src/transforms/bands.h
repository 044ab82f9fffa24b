#pragma once

#include <tenfold/byte_source.h>

#include <cstdint>
#include <memory>

#include "io/chunk_cache.h"

namespace tenfold::transforms {

/// For a source that is cheap only in long reads, as a transposed matrix is. It is read in bands of
/// whole rows, and `cache` keeps the last few of those, 40 MiB in all.
SourcePtr in_bands(SourcePtr source, std::uint64_t row_size, std::shared_ptr<io::ChunkCache> cache);

}  // namespace tenfold::transforms
