#pragma once

#include <tenfold/shape.h>

#include <cstdint>
#include <vector>

#include "formats/hdf5/datatype.h"
#include "formats/hdf5/filters.h"
#include "formats/hdf5/reader.h"

namespace tenfold::formats::hdf5 {

/// Where one chunk is stored.
struct Chunk {
  /// The value of `skipped_filters` for a chunk that passed through no filter.
  static constexpr std::uint32_t unfiltered = ~std::uint32_t{0};

  Address address = undefined;
  /// Its bytes in the file, after filtering.
  std::uint64_t stored_size = 0;
  /// Bit `i` is set if the pipeline's filter `i` was not applied to this chunk.
  std::uint32_t skipped_filters = 0;
  /// Its row-major position in the grid of chunks that covers the dataset's current shape.
  std::uint64_t number = 0;
};

/// How a dataset is cut into chunks, and where their index is.
struct Chunking {
  enum class Index : std::uint8_t {
    btree1,
    single,
    implicit,
    fixed_array,
    extensible_array,
    btree2
  };

  Dataspace space;
  std::uint64_t element_size;
  Pipeline pipeline;

  /// In elements.
  Shape chunk_shape{};
  /// The bytes in a decoded chunk.
  std::uint64_t chunk_size = 0;
  /// False if chunks that reach past the dataset's edge are stored unfiltered.
  bool filters_edges = true;
  Index index = Index::btree1;
  /// Holds the address of the index. The single and implicit kinds have no index in the file, so
  /// for them this is the first chunk.
  Chunk start{};

  /// How many chunks it takes to cover each axis of `shape`.
  Shape grid(const Shape& shape) const;
};

/// Reads the rest of a data layout message into `chunking`, whose `space` and `element_size` must
/// be set. Rejects a chunk shape that does not suit them.
void parse_chunking(Fields& layout, std::uint64_t version, Chunking& chunking);

/// Returns the chunks that have been written and lie in the dataset's shape, sorted by number.
std::vector<Chunk> read_chunk_index(const File& file, const Chunking& chunking);

}  // namespace tenfold::formats::hdf5
