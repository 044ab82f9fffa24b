// Compresses floats, whose exponents are predictable and whose mantissas are close to random. The
// elements are split into planes, one for each byte position, and each plane is entropy-coded or,
// if that saves too little, stored as it is. A frame holds the element size, a rotation flag, each
// block's planes with their stored lengths, and an XXH3 checksum of all that.
#include "codecs/compression/planes.h"

#include <algorithm>
#include <array>
#include <vector>

#include "codecs/compression/zstd.h"
#include "codecs/digest.h"
#include "core/checksum.h"
#include "core/cursor.h"
#include "core/dtype.h"
#include "io/memory.h"
#include "kernels/planes.h"

namespace tenfold::codecs {
namespace {

/// Planes are cut into blocks that stay in cache between being decoded and being joined.
constexpr std::size_t block_elements = 128 << 10;

}  // namespace

bool suits_planes(DType dtype) {
  return is_floating(dtype) && !is_packed(dtype) && item_size(dtype) <= 4;
}

std::string encode_planes(std::span<const std::byte> elements, DType dtype) {
  const std::size_t size = item_size(dtype);
  const bool rotate = size > 1 && info(dtype).format.exponent_bits == 8;
  std::string frame;
  frame.reserve(elements.size() + 256);
  put<std::uint8_t>(frame, size);
  put<std::uint8_t>(frame, rotate ? 1 : 0);
  const io::Block scratch = io::allocate(std::min(elements.size(), block_elements * size));
  EntropyCoder coder;
  for (std::size_t at = 0; at < elements.size(); at += scratch.size) {
    const auto block = elements.subspan(at, std::min(scratch.size, elements.size() - at));
    const std::size_t count = block.size() / size;
    std::vector<std::byte*> planes;
    while (planes.size() < size) planes.push_back(scratch.data.get() + planes.size() * count);
    kernels::split_planes(block, planes, rotate);
    for (const std::byte* plane : planes) {
      // A plane that shrinks by no more than 1/32 is stored raw, as decoding it would not pay.
      const auto coded = coder.encode({plane, count});
      const auto stored = coded.size() < count - count / 32 ? coded : std::span(plane, count);
      put<std::uint32_t>(frame, stored.size());
      frame += as_text(stored);
    }
  }
  put<std::uint64_t>(frame, xxh3(bytes_of(frame)));
  return frame;
}

void decode_planes(std::span<const std::byte> frame, std::span<std::byte> out) {
  Cursor whole(frame, "a compressed frame");
  const auto content = whole.take(std::max<std::size_t>(frame.size(), 8) - 8);
  if (checksum_differs(xxh3(content), whole.read<std::uint64_t>()))
    reject("the compressed data is damaged: a frame does not match its checksum");
  Cursor cursor(content, "a compressed frame");
  const auto [size, rotate] = cursor.read<std::array<std::uint8_t, 2>>();
  if ((size != 1 && size != 2 && size != 4) || rotate > 1 || out.size() % size != 0)
    reject("a frame of {} bytes cannot have elements of {}, rotated by {}", out.size(), size,
           rotate);
  const io::Block scratch = io::allocate(std::min(out.size(), block_elements * size));
  for (std::size_t at = 0; at < out.size(); at += scratch.size) {
    const auto block = out.subspan(at, std::min(scratch.size, out.size() - at));
    const std::size_t count = block.size() / size;
    std::vector<const std::byte*> planes;
    while (planes.size() < size) {
      const auto stored = cursor.take(cursor.read<std::uint32_t>());
      const auto room = scratch.bytes().subspan(planes.size() * count, count);
      if (stored.size() != count) decode_zstd(stored, room);
      planes.push_back(stored.size() != count ? room.data() : stored.data());
    }
    kernels::join_planes(planes, block, rotate != 0);
  }
  if (!cursor.at_end()) reject("a compressed frame goes on past its stated size");
}

}  // namespace tenfold::codecs
