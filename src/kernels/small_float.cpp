// The SIMD loops convert ordinary values, and this file handles the exceptions. When narrowing, the
// loop reports the largest magnitude that it saw. Only if that is an overflow, an infinity or a NaN
// is the input scanned again, to give those elements the codes that their type has for them.
#include "kernels/small_float.h"

#include <algorithm>
#include <bit>
#include <cmath>
#include <cstring>

#include "kernels/simd.h"

namespace tenfold::kernels {
namespace {

constexpr std::uint32_t infinity_bits = 0x7f800000;

// float8_e8m0fnu is a bare exponent: it has no sign, no zero and no infinity.

void widen_exponent(const std::byte* in, std::span<float> out) {
  for (std::size_t i = 0; i < out.size(); ++i) {
    const auto code = static_cast<std::uint32_t>(in[i]);
    out[i] = std::bit_cast<float>(code == 0 ? 0x00400000 : code == 255 ? 0x7fc00000 : code << 23);
  }
}

std::optional<std::size_t> narrow_exponent(std::span<const float> in, std::byte* out,
                                           bool saturate) {
  for (std::size_t i = 0; i < in.size(); ++i) {
    const auto bits = std::bit_cast<std::uint32_t>(in[i]);
    // Ties go up, as in ml_dtypes. The least value, 2^-127, is a subnormal of float32.
    std::uint32_t code = bits < 0x00600000 ? 0 : (bits + 0x00400000) >> 23;
    if (std::isnan(in[i])) {
      code = 255;
    } else if (in[i] <= 0 || code > 254) {
      if (!saturate) return i;
      code = in[i] <= 0 ? 0 : 254;
    }
    out[i] = static_cast<std::byte>(code);
  }
  return std::nullopt;
}

/// The pattern for a NaN, an infinity or a value that overflows; nothing if there is none.
std::optional<std::uint32_t> special_code(std::uint32_t bits, const SmallFloat& type,
                                          bool saturate) {
  const std::uint32_t sign_bit = 1U << (type.bits - 1);
  const std::uint32_t sign = (bits >> 31) * sign_bit;
  const std::uint32_t magnitude = bits & 0x7fffffff;
  const std::uint32_t past_max = sign | (type.max_code + 1);
  const Specials specials = type.format.specials;
  if (magnitude == infinity_bits && specials == Specials::ieee) return past_max;
  if (magnitude <= infinity_bits)
    return saturate ? std::optional(sign | type.max_code) : std::nullopt;

  if (specials == Specials::none) return std::nullopt;
  if (specials == Specials::minus_zero_is_nan) return sign_bit;
  if (specials == Specials::top_is_nan) return past_max;
  // NumPy keeps the payload of a float16 NaN; ml_dtypes gives its types the quiet one.
  if (type.format.mantissa_bits == 10)
    return past_max | std::max(1U, (magnitude & 0x7fffff) >> type.shift);
  return past_max | 1U << (type.format.mantissa_bits - 1);
}

}  // namespace

SmallFloat::SmallFloat(DType dtype)
    : format(info(dtype).format), bits(bit_width(dtype)), shift(23 - format.mantissa_bits) {
  const std::uint32_t reserved = format.specials == Specials::ieee ? 1U << format.mantissa_bits
                                 : format.specials == Specials::top_is_nan ? 1
                                                                           : 0;
  max_code = (1U << (bits - 1)) - 1 - reserved;
  const std::uint32_t max_as_float = (max_code << shift) + ((127 - format.bias) << 23);
  overflow_from = max_as_float + (1U << (shift - 1)) + (max_code % 2 == 0 ? 1 : 0);
}

void widen(DType from, const std::byte* in, std::span<float> out) {
  if (from == DType::float8_e8m0fnu) {
    widen_exponent(in, out);
  } else {
    simd::widen(SmallFloat(from), in, out.data(), out.size());
  }
}

std::optional<std::size_t> narrow(std::span<const float> in, DType to, std::byte* out,
                                  bool saturate) {
  if (to == DType::float8_e8m0fnu) return narrow_exponent(in, out, saturate);
  const SmallFloat type(to);
  if (simd::narrow(type, in.data(), out, in.size()) < type.overflow_from) return std::nullopt;

  const unsigned size = item_size(to);
  for (std::size_t i = 0; i < in.size(); ++i) {
    const auto bits = std::bit_cast<std::uint32_t>(in[i]);
    if ((bits & 0x7fffffff) < type.overflow_from) continue;
    const auto code = special_code(bits, type, saturate);
    if (!code) return i;
    std::memcpy(out + i * size, &*code, size);
  }
  return std::nullopt;
}

}  // namespace tenfold::kernels
