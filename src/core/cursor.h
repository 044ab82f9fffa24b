/// Little-endian fields of binary headers.
#pragma once

#include <bit>
#include <cstddef>
#include <cstdint>
#include <cstring>
#include <span>
#include <string>
#include <string_view>

#include "core/fail.h"
#include "core/text.h"

namespace tenfold {

static_assert(std::endian::native == std::endian::little, "Tenfold needs a little-endian CPU");

/// Reads fields in order, and rejects the file instead of reading past the end.
class Cursor {
 public:
  /// `what` names the bytes in errors, as in "the zip directory".
  Cursor(std::span<const std::byte> bytes, std::string_view what) : rest_(bytes), what_(what) {}

  std::span<const std::byte> rest() const { return rest_; }
  bool at_end() const { return rest_.empty(); }

  /// Returns the next `size` bytes, and moves past them.
  std::span<const std::byte> take(std::uint64_t size) {
    if (size > rest_.size()) reject("{} ends in the middle of a field", what_);
    const auto taken = rest_.first(size);
    rest_ = rest_.subspan(size);
    return taken;
  }

  /// Like `take`, but returns the bytes as text, without checking their encoding.
  std::string_view text(std::uint64_t size) { return as_text(take(size)); }

  /// Reads the next `sizeof(T)` bytes as a `T`. They need no alignment.
  template <class T>
  T read() {
    T value{};
    std::memcpy(&value, take(sizeof(T)).data(), sizeof(T));
    return value;
  }

  /// Reads a number of seven bits a byte, lowest first, as protobuf and LevelDB write them.
  std::uint64_t varint() {
    std::uint64_t value = 0;
    for (unsigned shift = 0; shift < 64; shift += 7) {
      const std::uint64_t byte = read<std::uint8_t>();
      value |= (byte & 0x7f) << shift;
      if (byte < 0x80) return value;
    }
    reject("{} has a number of more than ten bytes", what_);
  }

 private:
  std::span<const std::byte> rest_;
  std::string_view what_;
};

/// Appends the low bytes of `value` as a field of type `T`.
template <class T>
void put(std::string& out, std::uint64_t value) {
  out.append(reinterpret_cast<const char*>(&value), sizeof(T));
}

}  // namespace tenfold
