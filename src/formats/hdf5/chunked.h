#pragma once

#include <tenfold/byte_source.h>

#include <cstdint>
#include <memory>

#include "formats/hdf5/chunk_index.h"
#include "io/chunk_cache.h"

namespace tenfold::formats::hdf5 {

/// Returns the elements of a non-empty chunked dataset, in row-major order. The index is read on
/// first use. `fill` has the size of the whole dataset, and supplies the bytes of chunks that were
/// never written.
SourcePtr chunked(std::shared_ptr<const File> file, std::shared_ptr<io::ChunkCache> cache,
                  const Chunking& chunking, SourcePtr fill);

}  // namespace tenfold::formats::hdf5
