#include "codecs/msgpack.h"

#include <bit>

#include "core/fail.h"

namespace tenfold::codecs::msgpack {
namespace {

using Kind = Header::Kind;

/// A big-endian number of 2^`exponent` bytes.
std::uint64_t read_number(io::Scanner& in, unsigned exponent) {
  std::uint64_t number = 0;
  for (const std::byte byte : in.take(std::uint64_t{1} << exponent))
    number = number << 8 | static_cast<std::uint64_t>(byte);
  return number;
}

Header scalar_header(Value value) { return {.value = std::move(value)}; }

Header extension_header(io::Scanner& in, std::uint64_t size) {
  return {Kind::extension, size, in.read<std::int8_t>()};
}

}  // namespace

Header read_header(io::Scanner& in) {
  const unsigned tag = in.read<std::uint8_t>();
  if (tag < 0x80 || tag >= 0xe0) return scalar_header(std::int64_t{static_cast<std::int8_t>(tag)});
  if (tag < 0x90) return {Kind::map, tag - 0x80};
  if (tag < 0xa0) return {Kind::array, tag - 0x90};
  if (tag < 0xc0) return {Kind::text, tag - 0xa0};
  if (tag == 0xc0) return {};
  if (tag == 0xc1) reject("the msgpack is damaged: byte {} starts no value", in.position() - 1);
  if (tag < 0xc4) return scalar_header(tag == 0xc3);
  if (tag < 0xc7) return {Kind::bytes, read_number(in, tag - 0xc4)};
  if (tag < 0xca) return extension_header(in, read_number(in, tag - 0xc7));
  if (tag == 0xca)
    return scalar_header(
        double{std::bit_cast<float>(static_cast<std::uint32_t>(read_number(in, 2)))});
  if (tag == 0xcb) return scalar_header(std::bit_cast<double>(read_number(in, 3)));
  if (tag < 0xd0) return scalar_header(read_number(in, tag - 0xcc));
  if (tag < 0xd4) {
    const unsigned spare_bits = 64 - (8U << (tag - 0xd0));
    return scalar_header(static_cast<std::int64_t>(read_number(in, tag - 0xd0) << spare_bits) >>
                         spare_bits);
  }
  if (tag < 0xd9) return extension_header(in, std::uint64_t{1} << (tag - 0xd4));
  if (tag < 0xdc) return {Kind::text, read_number(in, tag - 0xd9)};
  if (tag < 0xde) return {Kind::array, read_number(in, tag - 0xdc + 1)};
  return {Kind::map, read_number(in, tag - 0xde + 1)};
}

}  // namespace tenfold::codecs::msgpack
