/// What the JSON of an array says, in one form for both versions.
#pragma once

#include <tenfold/tensor.h>

#include <cstdint>
#include <memory>
#include <string>
#include <vector>

#include "model/config.h"

namespace tenfold::formats::zarr {

struct ElementType {
  DType dtype = DType::opaque;
  /// In bytes. A type of fewer bits takes a whole byte.
  std::uint64_t size = 0;
  /// For strings: bytes, not UTF-32.
  bool is_binary = false;
  /// For an opaque type, NumPy's description.
  std::string descr{};

  /// The size of the units whose bytes depend on the byte order.
  unsigned unit() const;
};

/// A codec from bytes to bytes.
struct ByteCodec {
  enum class Kind : std::uint8_t { crc32c, shuffle, zstd, gzip, zlib, blosc, lz4 };
  Kind kind;
  /// For shuffle.
  std::uint64_t item_size = 0;
  bool has_checksum = false;

  bool compresses() const { return kind >= Kind::zstd; }
};

struct Sharding;

/// What a chunk passed through when it was written.
struct Codecs {
  /// For each stored axis, which of the chunk's it is. Empty if they are in order.
  std::vector<std::size_t> order{};
  bool is_big_endian = false;
  /// If the chunk is a shard, which holds smaller chunks.
  std::shared_ptr<const Sharding> sharding{};
  /// In the order in which they were applied. At most one compresses.
  std::vector<ByteCodec> steps{};

  bool has_checksum() const;
};

struct Sharding {
  Shape chunk_shape;
  Codecs chunks;
  Codecs index;
  bool starts_with_index;
};

struct ArrayMetadata {
  Shape shape;
  Shape chunk_shape;
  ElementType type;
  /// One little-endian element; empty for zeros.
  Buffer fill;
  Codecs codecs;
  /// A chunk's file is named by its coordinates, after this prefix if there is one.
  std::string key_prefix;
  std::string key_separator;
};

/// These take a .zarray or a zarr.json. They throw `ErrorKind::unsupported` for a type, a codec or
/// a grid that is valid but unknown here.
ElementType parse_type(const Config& array);
ArrayMetadata parse_array(const Config& array);

/// The shape with its axes in the stored order.
Shape stored_shape(const Shape& shape, const Codecs& codecs);

}  // namespace tenfold::formats::zarr
