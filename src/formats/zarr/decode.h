/// From a stored chunk to its elements.
#pragma once

#include <cstdint>

#include "formats/zarr/metadata.h"
#include "transforms/chunk_grid.h"

namespace tenfold::formats::zarr {

/// What decoding needs to know of a chunk.
struct ChunkType {
  const Codecs& codecs;
  const Shape& shape;
  const ElementType& element;
  /// For the chunks that a shard lacks.
  const Buffer& fill;

  std::uint64_t size() const;
  /// How the result of `decode_chunk` may be read.
  transforms::ChunkReads reads() const;
};

/// The chunk's elements, row-major and little-endian. What `type` refers to outlives the result.
SourcePtr decode_chunk(SourcePtr stored, const ChunkType& type);

/// A file of chunks, with an index of where each is.
class Shard {
 public:
  /// Reads the index and checks it.
  Shard(SourcePtr file, const Sharding& sharding, const Shape& shape);

  /// The stored bytes of the chunk with this row-major number; null if it was never written.
  SourcePtr chunk(std::uint64_t number) const;

 private:
  SourcePtr file_;
  Buffer index_;
};

/// The grid takes an array without axes as one of a single element.
inline Shape with_an_axis(const Shape& shape) { return shape.empty() ? Shape{1} : shape; }

}  // namespace tenfold::formats::zarr
