#pragma once

#include <bit>
#include <cstdint>
#include <cstring>

namespace tenfold::kernels {

/// Reads a field of a block, which need not be aligned.
template <class T>
T field_at(const std::uint8_t* bytes) {
  T value{};
  std::memcpy(&value, bytes, sizeof(T));
  return value;
}

/// Converts the bits of a float16 to a float, exactly.
inline float from_half(std::uint32_t half) {
  const std::uint32_t magnitude = half & 0x7fff;
  const std::uint32_t bits =
      magnitude < 0x400 ? std::bit_cast<std::uint32_t>(static_cast<float>(magnitude) * 0x1p-24F)
                        : (magnitude << 13) + ((magnitude < 0x7c00 ? 112U : 224U) << 23);
  return std::bit_cast<float>(bits | (half & 0x8000) << 16);
}

/// Reads a float16 field, which need not be aligned.
inline float half_at(const std::uint8_t* bytes) {
  return from_half(field_at<std::uint16_t>(bytes));
}

}  // namespace tenfold::kernels
