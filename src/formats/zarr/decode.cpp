#include "formats/zarr/decode.h"

#include <algorithm>
#include <ranges>

#include "codecs/compression/deflate.h"
#include "codecs/compression/optional.h"
#include "codecs/compression/zstd.h"
#include "codecs/digest.h"
#include "core/checked.h"
#include "core/cursor.h"
#include "core/shape.h"
#include "io/repeated.h"
#include "io/source.h"
#include "io/transform.h"
#include "kernels/planes.h"
#include "transforms/elements.h"

namespace tenfold::formats::zarr {
namespace {

using Kind = ByteCodec::Kind;
using transforms::ChunkReads;

/// Undoes one codec on all of a chunk at once, straight into the reader's memory.
class Undone final : public io::Transform {
 public:
  Undone(SourcePtr stored, ByteCodec codec, std::uint64_t size)
      : Transform({std::move(stored)}, io::Operation("zarr codec", codec.kind, codec.item_size),
                  size, size),
        codec_(codec) {}

 private:
  void compute(std::uint64_t /*offset*/, std::span<std::byte> out) const override {
    const Buffer stored = io::fetch(*inner(), 0, inner()->size());
    in_file(name(), [&] { undo(stored.bytes(), out); });
  }

  void undo(std::span<const std::byte> in, std::span<std::byte> out) const {
    if (codec_.kind == Kind::crc32c)
      std::ranges::copy(codecs::without_crc32c(in, "the data"), out.begin());
    if (codec_.kind == Kind::shuffle) kernels::unshuffle(in, out, codec_.item_size);
    if (codec_.kind == Kind::zstd) codecs::decode_zstd(in, out);
    if (codec_.kind == Kind::blosc) codecs::decode_blosc(in, out);
    if (codec_.kind != Kind::lz4) return;
    Cursor block(in, "a chunk");
    if (block.read<std::uint32_t>() != out.size()) reject("the lz4 data has the wrong size");
    codecs::decode_lz4(block.rest(), out);
  }

  ByteCodec codec_;
};

std::uint64_t checksum_bytes(std::span<const ByteCodec> steps) {
  return 4 * static_cast<std::uint64_t>(std::ranges::count(steps, Kind::crc32c, &ByteCodec::kind));
}

/// `size` is what the codec was given, if it compresses.
SourcePtr undo_step(SourcePtr stored, const ByteCodec& step, std::uint64_t size, bool as_stream) {
  if (step.kind == Kind::gzip)
    return codecs::inflated(std::move(stored), size, codecs::Framing::gzip);
  if (step.kind == Kind::zlib)
    return codecs::inflated(std::move(stored), size, codecs::Framing::zlib);
  if (as_stream) return codecs::zstd_decoded(std::move(stored), size);
  const std::uint64_t added = checksum_bytes({&step, 1});
  if (stored->size() <= added) reject("the chunk is cut short");
  if (!step.compresses()) size = stored->size() - added;
  // No codec here shrinks by more than this, so a few bytes cannot claim a vast buffer.
  constexpr std::uint64_t greatest_ratio = 1 << 16;
  if (size / greatest_ratio > stored->size())
    reject("{} compressed bytes cannot hold {}", stored->size(), size);
  return std::make_shared<Undone>(std::move(stored), step, size);
}

class ShardChunks final : public transforms::Chunks {
 public:
  ShardChunks(const SourcePtr& file, const Sharding& sharding, const Shape& shape,
              const ChunkType& type)
      : shard_(file, sharding, shape), name_(file->name()), type_(type) {}

  SourcePtr open(std::uint64_t number) const override {
    SourcePtr stored = shard_.chunk(number);
    return stored ? decode_chunk(std::move(stored), type_) : nullptr;
  }
  std::string name() const override { return name_; }
  bool has_checksum() const override { return type_.codecs.has_checksum(); }

 private:
  Shard shard_;
  std::string name_;
  ChunkType type_;
};

SourcePtr decode_shard(const SourcePtr& file, const Shape& shape, const ChunkType& type) {
  const Sharding& sharding = *type.codecs.sharding;
  const ChunkType inner{sharding.chunks, sharding.chunk_shape, type.element, type.fill};
  return transforms::join_chunks(
      {.shape = with_an_axis(shape),
       .chunk_shape = with_an_axis(sharding.chunk_shape),
       .item_size = type.element.size,
       .reads = ChunkReads::whole,
       .chunks = std::make_shared<ShardChunks>(file, sharding, shape, inner),
       .fill = io::repeated(type.fill, type.size()),
       .cache = std::make_shared<io::ChunkCache>()});
}

SourcePtr held_in_memory(const SourcePtr& source) {
  constexpr std::uint64_t most_bytes = std::uint64_t{1} << 32;
  if (source->size() > most_bytes)
    fail(ErrorKind::limit, "a chunk that must be decoded whole has over {} bytes", most_bytes);
  return io::as_file(make_source(io::fetch(*source, 0, source->size())), source->name(), "");
}

}  // namespace

std::uint64_t ChunkType::size() const { return element_count(shape) * element.size; }

ChunkReads ChunkType::reads() const {
  if (codecs.sharding || !codecs.order.empty() || codecs.steps.size() > 1) return ChunkReads::whole;
  if (codecs.steps.empty()) return ChunkReads::anywhere;
  constexpr std::uint64_t largest_held = 32 << 20;
  const Kind kind = codecs.steps[0].kind;
  const bool is_stream = kind == Kind::zstd || kind == Kind::gzip || kind == Kind::zlib;
  return is_stream && size() > largest_held ? ChunkReads::forwards : ChunkReads::whole;
}

SourcePtr decode_chunk(SourcePtr stored, const ChunkType& type) {
  const Codecs& codecs = type.codecs;
  const bool as_stream = type.reads() == ChunkReads::forwards;
  SourcePtr bytes = std::move(stored);
  for (std::span steps(codecs.steps); !steps.empty();) {
    const ByteCodec& step = steps.back();
    steps = steps.first(steps.size() - 1);
    bytes = undo_step(std::move(bytes), step, type.size() + checksum_bytes(steps), as_stream);
  }
  if (!codecs.sharding && bytes->size() != type.size())
    reject("the chunk has {} bytes, but its shape needs {}", bytes->size(), type.size());

  // What follows reads in small parts, and each would decode the whole chunk again.
  const bool is_swapped = codecs.is_big_endian && type.element.unit() > 1;
  if (!codecs.steps.empty() && !as_stream &&
      (is_swapped || codecs.sharding || !codecs.order.empty()))
    bytes = held_in_memory(bytes);
  const Shape shape = stored_shape(type.shape, codecs);
  if (codecs.sharding) bytes = decode_shard(bytes, shape, type);
  if (is_swapped) bytes = transforms::swap_bytes(bytes, type.element.unit());
  if (codecs.order.empty()) return bytes;

  const Strides stored_strides = row_major_strides(shape, type.element.size);
  Strides strides(shape.size());
  for (std::size_t i = 0; i < shape.size(); ++i) strides[codecs.order[i]] = stored_strides[i];
  return transforms::gather({held_in_memory(bytes), 0, type.shape, strides, type.element.size});
}

Shard::Shard(SourcePtr file, const Sharding& sharding, const Shape& shape)
    : file_(std::move(file)) {
  // The index is an array too, with an offset and a size for each chunk.
  Shape grid;
  std::ranges::transform(shape, sharding.chunk_shape, std::back_inserter(grid), std::divides());
  grid.push_back(2);
  const std::uint64_t size = checked_mul(element_count(grid), 8);
  const std::uint64_t stored_size = checked_add(size, checksum_bytes(sharding.index.steps));
  if (stored_size > file_->size()) reject_truncated(file_->size(), stored_size);
  const std::uint64_t offset = sharding.starts_with_index ? 0 : file_->size() - stored_size;
  const ElementType numbers{DType::uint64, 8};
  const Buffer no_fill;
  index_ = io::fetch(*decode_chunk(io::subrange(file_, offset, stored_size),
                                   {sharding.index, grid, numbers, no_fill}),
                     0, size);
}

SourcePtr Shard::chunk(std::uint64_t number) const {
  Cursor entry(index_.bytes().subspan(16 * number), "a shard's index");
  const auto offset = entry.read<std::uint64_t>();
  const auto size = entry.read<std::uint64_t>();
  if ((offset & size) == ~std::uint64_t{0}) return nullptr;
  if (!fits(offset, size, file_->size())) reject("the shard's index puts a chunk outside the file");
  return io::subrange(file_, offset, size);
}

}  // namespace tenfold::formats::zarr
