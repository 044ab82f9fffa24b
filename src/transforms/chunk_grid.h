/// An array that is cut into a grid of equal boxes, the chunks, each stored and encoded on its own.
/// Those at the far edges may reach past the array. HDF5 and Zarr store arrays so.
#pragma once

#include <tenfold/byte_source.h>
#include <tenfold/shape.h>

#include <cstdint>
#include <memory>
#include <string>

#include "io/chunk_cache.h"
#include "transforms/strided.h"

namespace tenfold::transforms {

/// Where a format keeps the chunks of one array. Any thread may call its functions.
class Chunks {
 public:
  Chunks() = default;
  Chunks(const Chunks&) = delete;
  Chunks& operator=(const Chunks&) = delete;
  virtual ~Chunks() = default;

  /// The decoded, row-major bytes of the chunk with this row-major number in the grid, at its full
  /// size. Null if it was never written.
  virtual SourcePtr open(std::uint64_t number) const = 0;
  /// Whether no chunk was written, if that is cheap to tell.
  virtual bool is_empty() const { return false; }

  /// These answer for the whole array, as `ByteSource`'s do.
  virtual std::string name() const = 0;
  virtual bool has_checksum() const = 0;
  virtual void check() const {}
};

/// How a chunk's source may be read.
enum class ChunkReads : std::uint8_t {
  anywhere,
  /// All at once. A chunk of which only a part is wanted is then cached for later reads.
  whole,
  /// Front to back, as suits a stream that is too large to hold.
  forwards,
};

struct ChunkGrid {
  /// Both have at least one axis, and no length of zero.
  Shape shape;
  Shape chunk_shape;
  std::uint64_t item_size;
  ChunkReads reads;
  std::shared_ptr<const Chunks> chunks;
  /// The whole array as it reads where no chunk was written: one element, repeated.
  SourcePtr fill;
  std::shared_ptr<io::ChunkCache> cache;
};

/// Returns a source of the array's elements in row-major order.
SourcePtr join_chunks(ChunkGrid grid);

/// If `strided` picks a box with gaps out of a source that `join_chunks` made, returns that box,
/// read from only the chunks that it meets; otherwise null. `strided` must pick at least one
/// element, and none outside its base.
SourcePtr crop_chunks(const Strided& strided);

}  // namespace tenfold::transforms
