// The CRCs of digest.h. They come from the libraries that inflate, and only formats that may be
// compressed have them.
#include <isa-l/crc.h>
#define ZLIB_CONST
#include <zlib.h>

#include <algorithm>

#include "codecs/digest.h"
#include "core/checksum.h"
#include "core/cursor.h"
#include "core/fail.h"

namespace tenfold::codecs {
namespace {

/// Multiplies two polynomials modulo CRC-32C's. The top bit is the constant term.
std::uint32_t multiply_crc32c(std::uint32_t a, std::uint32_t b) {
  constexpr std::uint32_t polynomial = 0x82f63b78;
  std::uint32_t product = 0;
  for (; a != 0; a <<= 1, b = (b >> 1) ^ ((b & 1) * polynomial)) product ^= (a >> 31) * b;
  return product;
}

}  // namespace

std::uint32_t crc32(std::uint32_t crc, std::span<const std::byte> bytes) {
  return crc32_gzip_refl(crc, reinterpret_cast<const unsigned char*>(bytes.data()), bytes.size());
}

std::uint32_t crc32_join(std::uint32_t first, std::uint32_t second, std::uint64_t second_size) {
  if (first == 0) return second;
  return static_cast<std::uint32_t>(
      ::crc32_combine(first, second, static_cast<z_off_t>(second_size)));
}

std::uint32_t crc32c(std::uint32_t crc, std::span<const std::byte> bytes) {
  // ISA-L takes the length as an int, and leaves the inversions to its caller.
  for (crc = ~crc; !bytes.empty();) {
    const std::size_t size = std::min<std::size_t>(bytes.size(), 1 << 30);
    crc = crc32_iscsi(reinterpret_cast<unsigned char*>(const_cast<std::byte*>(bytes.data())),
                      static_cast<int>(size), crc);
    bytes = bytes.subspan(size);
  }
  return ~crc;
}

std::uint32_t crc32c_join(std::uint32_t first, std::uint32_t second, std::uint64_t second_size) {
  // Each byte that follows multiplies the first CRC by x^8.
  for (std::uint32_t power = 1U << 23; second_size != 0; second_size >>= 1) {
    if ((second_size & 1) != 0) first = multiply_crc32c(first, power);
    power = multiply_crc32c(power, power);
  }
  return first ^ second;
}

std::span<const std::byte> without_crc32c(std::span<const std::byte> bytes, std::string_view what) {
  Cursor cursor(bytes, what);
  const auto content = cursor.take(bytes.size() - sizeof(std::uint32_t));
  if (checksum_differs(crc32c(0, content), cursor.read<std::uint32_t>()))
    reject("{} is damaged: it does not match its crc32c checksum", what);
  return content;
}

}  // namespace tenfold::codecs
