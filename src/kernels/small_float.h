/// Floating types narrower than float32, to and from float32. Pointers are aligned for their
/// elements, and an element under eight bits takes the low bits of a byte.
#pragma once

#include <cstddef>
#include <cstdint>
#include <optional>
#include <span>

#include "core/dtype.h"

namespace tenfold::kernels {

/// The constants that conversions need for one floating type narrower than float32.
struct SmallFloat {
  explicit SmallFloat(DType dtype);

  FloatFormat format;
  unsigned bits;
  /// How many more mantissa bits float32 has.
  unsigned shift;
  /// The pattern of the largest finite value.
  std::uint32_t max_code;
  /// The float32 pattern of the least magnitude that rounds past that value.
  std::uint32_t overflow_from;
};

/// Fills `out` with the values of elements of type `from`. This is always exact.
void widen(DType from, const std::byte* in, std::span<float> out);

/// Rounds to nearest, with ties to even except in float8_e8m0fnu, where they go up. Returns the
/// position of the first value that the type cannot hold, or nullopt; the output is valid up to
/// there. With `saturate`, only a NaN can fail, in a type that has none.
std::optional<std::size_t> narrow(std::span<const float> in, DType to, std::byte* out,
                                  bool saturate);

}  // namespace tenfold::kernels
