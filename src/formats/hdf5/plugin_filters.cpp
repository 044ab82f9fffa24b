// A chunk of Blosc or Zstd is that library's own frame. One of LZ4, or of bitshuffle with
// compression, is the decoded size in eight bytes, the size of a block in four, and then each block
// after its stored size in four. All these numbers are big-endian.
#include "formats/hdf5/plugin_filters.h"

#include <zstd.h>

#include <algorithm>

#include "codecs/compression/optional.h"
#include "core/fail.h"
#include "formats/hdf5/filters.h"
#include "io/memory.h"
#include "kernels/planes.h"

namespace tenfold::formats::hdf5 {
namespace {

std::uint64_t big_endian(Cursor& cursor, std::size_t width) {
  std::uint64_t number = 0;
  for (const std::byte byte : cursor.take(width))
    number = number << 8 | static_cast<std::uint64_t>(byte);
  return number;
}

std::size_t decode_zstd(std::span<const std::byte> in, std::span<std::byte> out) {
  const std::size_t size = ZSTD_decompress(out.data(), out.size(), in.data(), in.size());
  if (ZSTD_isError(size) != 0) reject_chunk("zstd");
  return size;
}

/// Memory for what a chunk says that it decodes to. No codec here shrinks by more than this ratio.
io::Block allocate_decoded(std::uint64_t size, const Buffer& in, std::uint64_t most,
                           std::string_view filter) {
  constexpr std::uint64_t greatest_ratio = 1 << 16;
  if (size > most || size / greatest_ratio > in.size()) reject_chunk(filter);
  return io::allocate(size);
}

}  // namespace

Buffer undo_blosc(const Buffer& in, Cursor /*values*/, std::uint64_t most) {
  const io::Block out = allocate_decoded(codecs::blosc_size(in.bytes()), in, most, "blosc");
  codecs::decode_blosc(in.bytes(), out.bytes());
  return out.buffer();
}

Buffer undo_zstd(const Buffer& in, Cursor /*values*/, std::uint64_t most) {
  const io::Block out = allocate_decoded(std::min(most, in.size() << 16), in, most, "zstd");
  return out.buffer().slice(0, decode_zstd(in.bytes(), out.bytes()));
}

Buffer undo_lz4(const Buffer& in, Cursor /*values*/, std::uint64_t most) {
  Cursor chunk(in.bytes(), "a chunk");
  const io::Block out = allocate_decoded(big_endian(chunk, 8), in, most, "lz4");
  const std::uint64_t block_size = big_endian(chunk, 4);
  for (auto rest = out.bytes(); !rest.empty();) {
    const auto block = rest.first(std::min(block_size, rest.size()));
    const auto stored = chunk.take(big_endian(chunk, 4));
    // A block that did not shrink is stored as it is.
    if (stored.size() == block.size()) {
      std::ranges::copy(stored, block.begin());
    } else {
      codecs::decode_lz4(stored, block);
    }
    rest = rest.subspan(block.size());
  }
  return out.buffer();
}

Buffer undo_bitshuffle(const Buffer& in, Cursor values, std::uint64_t most) {
  constexpr std::uint32_t with_lz4 = 2;
  constexpr std::uint32_t with_zstd = 3;
  const auto next_value = [&] { return values.rest().empty() ? 0 : values.read<std::uint32_t>(); };
  values.take(8);  // The plugin's version.
  const std::uint64_t item_size = next_value();
  std::uint64_t block_length = next_value();
  const std::uint32_t codec = next_value();
  if (codec != 0 && codec != with_lz4 && codec != with_zstd)
    fail(ErrorKind::unsupported, "its bitshuffle filter has the unknown compression {}", codec);
  if (item_size == 0) reject_chunk("bitshuffle");

  Cursor chunk(in.bytes(), "a chunk");
  const io::Block out =
      allocate_decoded(codec != 0 ? big_endian(chunk, 8) : in.size(), in, most, "bitshuffle");
  if (codec != 0) block_length = big_endian(chunk, 4) / item_size;
  if (block_length == 0) block_length = std::max<std::uint64_t>(8192 / item_size / 8 * 8, 128);
  if (block_length % 8 != 0) reject_chunk("bitshuffle");

  const io::Block planes =
      io::allocate(codec != 0 ? std::min(block_length * item_size, out.size) : 0);
  auto rest = out.bytes();
  // Only whole groups of eight elements are shuffled. The last few follow as they are.
  while (const std::uint64_t size =
             std::min(block_length, rest.size() / item_size / 8 * 8) * item_size) {
    auto shuffled = chunk.take(codec != 0 ? big_endian(chunk, 4) : size);
    if (codec == with_lz4) codecs::decode_lz4(shuffled, planes.bytes().first(size));
    if (codec == with_zstd && decode_zstd(shuffled, planes.bytes().first(size)) != size)
      reject_chunk("zstd");
    if (codec != 0) shuffled = planes.bytes().first(size);
    kernels::unshuffle_bits(shuffled, rest.first(size), item_size);
    rest = rest.subspan(size);
  }
  std::ranges::copy(chunk.take(rest.size()), rest.begin());
  return out.buffer();
}

}  // namespace tenfold::formats::hdf5
