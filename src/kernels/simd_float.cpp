// Converts between float32 and the smaller floats by working on their bits in integer lanes. A
// normal number needs only a shift and a change of exponent bias, plus rounding when it narrows.
// Subnormals go through one float operation, which lets the CPU normalise or round them. bfloat16
// is the top half of a float32, and has shorter loops of its own. Highway compiles this file once
// for each instruction set; the part under `HWY_ONCE` picks the build to run.
#include <algorithm>
#include <array>
#include <bit>
#include <cmath>
#include <cstring>
#include <numeric>

#include "kernels/simd.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "kernels/simd_float.cpp"
#include <hwy/foreach_target.h>
// Must follow foreach_target.h.
#include <hwy/highway.h>

HWY_BEFORE_NAMESPACE();
namespace tenfold::kernels::simd::HWY_NAMESPACE {

namespace hn = hwy::HWY_NAMESPACE;

// Rounding is done in integer lanes, since Highway's own narrowing differs between targets.
using Ints = hn::CappedTag<std::int32_t, 16>;
using Floats = hn::Rebind<float, Ints>;
using Vec = hn::Vec<Ints>;

HWY_INLINE Vec splat(std::uint32_t bits) {
  return hn::Set(Ints(), static_cast<std::int32_t>(bits));
}

/// Applies `step` to whole vectors, then to the rest padded with zeros.
template <class In, class Out, class Step>
HWY_INLINE void for_vectors(const In* HWY_RESTRICT in, Out* HWY_RESTRICT out, std::size_t count,
                            const Step& step) {
  const std::size_t lanes = hn::Lanes(Ints());
  std::size_t i = 0;
  for (; i + lanes <= count; i += lanes) step(in + i, out + i);
  if (i == count) return;
  std::array<In, 16> last_in{};
  std::array<Out, 16> last_out{};
  std::memcpy(last_in.data(), in + i, (count - i) * sizeof(In));
  step(last_in.data(), last_out.data());
  std::memcpy(out + i, last_out.data(), (count - i) * sizeof(Out));
}

template <class Code>
HWY_INLINE Vec load_codes(const Code* in) {
  return hn::PromoteTo(Ints(), hn::LoadU(hn::Rebind<Code, Ints>(), in));
}

HWY_INLINE void store_floats(Vec bits, float* out) {
  hn::StoreU(hn::BitCast(Floats(), bits), Floats(), out);
}

template <class Code>
void widen_codes(const SmallFloat type, const Code* in, float* out, std::size_t count) {
  const auto [exponent_bits, mantissa_bits, bias, specials] = type.format;
  const std::uint32_t sign_bit = 1U << (type.bits - 1);
  const float least = std::ldexp(1.0F, 1 - static_cast<int>(bias + mantissa_bits));
  const std::uint32_t least_normal = 1U << mantissa_bits;
  const std::uint32_t rebias = (127 - bias) << 23;
  const std::uint32_t infinity = specials == Specials::ieee ? type.max_code + 1 : sign_bit;
  const std::uint32_t lone_nan = specials == Specials::minus_zero_is_nan ? sign_bit : ~0U;
  for_vectors(in, out, count, [&](const Code* from, float* to) HWY_ATTR {
    const Vec code = load_codes(from);
    const Vec magnitude = hn::And(code, splat(sign_bit - 1));
    const Vec moved = hn::ShiftLeftSame(magnitude, static_cast<int>(type.shift));
    const auto subnormal = hn::Mul(hn::ConvertTo(Floats(), magnitude), hn::Set(Floats(), least));
    Vec bits = hn::IfThenElse(hn::Lt(magnitude, splat(least_normal)),
                              hn::BitCast(Ints(), subnormal), hn::Add(moved, splat(rebias)));
    const auto special =
        hn::Or(hn::Gt(magnitude, splat(type.max_code)), hn::Eq(code, splat(lone_nan)));
    const Vec special_bits = sizeof(Code) == 2
                                 ? hn::Or(moved, splat(0x7f800000))
                                 : hn::IfThenElse(hn::Eq(magnitude, splat(infinity)),
                                                  splat(0x7f800000), splat(0x7fc00000));
    bits = hn::IfThenElse(special, special_bits, bits);
    const Vec sign =
        hn::And(hn::ShiftLeftSame(code, static_cast<int>(32 - type.bits)), splat(0x80000000));
    store_floats(hn::Or(bits, sign), to);
  });
}

void widen_any(const SmallFloat& type, const std::byte* in, float* out, std::size_t count) {
  if (type.bits <= 8) {
    widen_codes(type, reinterpret_cast<const std::uint8_t*>(in), out, count);
  } else if (type.format.exponent_bits != 8) {
    widen_codes(type, reinterpret_cast<const std::uint16_t*>(in), out, count);
  } else {
    for_vectors(reinterpret_cast<const std::uint16_t*>(in), out, count,
                [](const std::uint16_t* from, float* to)
                    HWY_ATTR { store_floats(hn::ShiftLeft<16>(load_codes(from)), to); });
  }
}

/// `values` has the bfloat16 for each of the 256 codes. The vector loop computes normal numbers,
/// and looks in `values` only for the eight smallest codes and for vectors with a NaN or infinity.
void to_bfloat16(const SmallFloat type, const std::uint16_t* values,
                 const std::uint8_t* HWY_RESTRICT in, std::byte* HWY_RESTRICT out,
                 std::size_t count) {
  std::size_t i = 0;
#if HWY_TARGET != HWY_SCALAR
  const hn::ScalableTag<std::int16_t> words;
  const hn::Repartition<std::uint8_t, decltype(words)> bytes;
  const auto all = [&](std::uint32_t bits)
                       HWY_ATTR { return hn::Set(words, static_cast<std::int16_t>(bits)); };
  const auto least_values = hn::LoadDup128(bytes, reinterpret_cast<const std::uint8_t*>(values));
  const auto rebias = all((127 - type.format.bias) << 7);
  const auto lone_nan = all(type.format.specials == Specials::minus_zero_is_nan ? 0x80 : 0x100);
  for (; i + hn::Lanes(words) <= count; i += hn::Lanes(words)) {
    const auto code =
        hn::PromoteTo(words, hn::LoadU(hn::Rebind<std::uint8_t, decltype(words)>(), in + i));
    const auto magnitude = hn::And(code, all(0x7f));
    const auto normal =
        hn::Add(hn::ShiftLeftSame(magnitude, static_cast<int>(type.shift) - 16), rebias);
    const auto places =
        hn::BitCast(bytes, hn::Add(hn::Mul(hn::And(code, all(7)), all(0x0202)), all(0x0100)));
    const auto small = hn::BitCast(words, hn::TableLookupBytes(least_values, places));
    const auto bits = hn::Or(hn::IfThenElse(hn::Lt(magnitude, all(8)), small, normal),
                             hn::ShiftLeft<8>(hn::Xor(code, magnitude)));
    hn::StoreU(hn::BitCast(bytes, bits), bytes, reinterpret_cast<std::uint8_t*>(out + 2 * i));
    if (HWY_LIKELY(hn::AllFalse(
            words, hn::Or(hn::Gt(magnitude, all(type.max_code)), hn::Eq(code, lone_nan)))))
      continue;
    for (std::size_t k = i; k < i + hn::Lanes(words); ++k)
      std::memcpy(out + 2 * k, values + in[k], 2);
  }
#endif
  (void)type;
  for (; i < count; ++i) std::memcpy(out + 2 * i, values + in[i], 2);
}

/// Runs `encode(bits, magnitude)` over the input, and returns the largest magnitude.
template <class Code, class Encode>
HWY_INLINE std::uint32_t narrow_with(const float* in, Code* out, std::size_t count,
                                     const Encode& encode) {
  Vec largest = hn::Zero(Ints());
  for_vectors(in, out, count, [&](const float* from, Code* to) HWY_ATTR {
    const Vec bits = hn::BitCast(Ints(), hn::LoadU(Floats(), from));
    const Vec magnitude = hn::And(bits, splat(0x7fffffff));
    largest = hn::Max(largest, magnitude);
    const hn::Rebind<Code, Ints> codes;
    hn::StoreU(hn::DemoteTo(codes, encode(bits, magnitude)), codes, to);
  });
  return static_cast<std::uint32_t>(hn::GetLane(hn::MaxOfLanes(Ints(), largest)));
}

template <class Code>
std::uint32_t narrow_codes(const SmallFloat type, const float* in, Code* out, std::size_t count) {
  const auto [exponent_bits, mantissa_bits, bias, specials] = type.format;
  const int shift = static_cast<int>(type.shift);
  const std::uint32_t sign_bit = 1U << (type.bits - 1);
  const std::uint32_t least_normal = (128 - bias) << 23;
  const std::uint32_t round_and_rebias = (1U << (shift - 1)) - 1 - ((127 - bias) << 23);
  // Adding this float leaves a subnormal's code, rounded, in the low bits of the sum.
  const std::uint32_t magic = least_normal + (type.shift << 23);
  const std::uint32_t unsigned_code = specials == Specials::minus_zero_is_nan ? 0 : ~0U;
  return narrow_with(in, out, count, [&](Vec bits, Vec magnitude) HWY_ATTR {
    const Vec odd = hn::And(hn::ShiftRightSame(magnitude, shift), splat(1));
    const Vec normal =
        hn::ShiftRightSame(hn::Add(hn::Add(magnitude, splat(round_and_rebias)), odd), shift);
    const auto sum = hn::Add(hn::BitCast(Floats(), magnitude), hn::BitCast(Floats(), splat(magic)));
    const Vec subnormal = hn::Sub(hn::BitCast(Ints(), sum), splat(magic));
    const Vec code = hn::IfThenElse(hn::Lt(magnitude, splat(least_normal)), subnormal, normal);
    const Vec sign = hn::And(hn::ShiftRight<31>(bits), splat(sign_bit));
    return hn::Or(code, hn::IfThenZeroElse(hn::Eq(code, splat(unsigned_code)), sign));
  });
}

std::uint32_t narrow_any(const SmallFloat& type, const float* in, std::byte* out,
                         std::size_t count) {
  if (type.bits <= 8) return narrow_codes(type, in, reinterpret_cast<std::uint8_t*>(out), count);
  auto* codes = reinterpret_cast<std::uint16_t*>(out);
  if (type.format.exponent_bits != 8) return narrow_codes(type, in, codes, count);
  return narrow_with(in, codes, count, [](Vec signed_bits, Vec) HWY_ATTR {
    const hn::RebindToUnsigned<Ints> words;
    const auto bits = hn::BitCast(words, signed_bits);
    const auto odd = hn::And(hn::ShiftRight<16>(bits), hn::Set(words, 1));
    return hn::BitCast(Ints(),
                       hn::ShiftRight<16>(hn::Add(hn::Add(bits, hn::Set(words, 0x7fff)), odd)));
  });
}

}  // namespace tenfold::kernels::simd::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace tenfold::kernels::simd {

HWY_EXPORT(widen_any);
HWY_EXPORT(to_bfloat16);
HWY_EXPORT(narrow_any);

void widen(const SmallFloat& type, const std::byte* in, float* out, std::size_t count) {
  HWY_DYNAMIC_DISPATCH(widen_any)(type, in, out, count);
}

void float8_to_bfloat16(const SmallFloat& type, const std::byte* in, std::byte* out,
                        std::size_t count) {
  std::array<std::uint8_t, 256> codes{};
  std::array<float, 256> wide{};
  std::array<std::uint16_t, 256> values{};
  std::iota(codes.begin(), codes.end(), 0);
  widen(type, reinterpret_cast<const std::byte*>(codes.data()), wide.data(), codes.size());
  std::ranges::transform(wide, values.begin(), [](float value) {
    return static_cast<std::uint16_t>(std::bit_cast<std::uint32_t>(value) >> 16);
  });
  HWY_DYNAMIC_DISPATCH(to_bfloat16)(type, values.data(), reinterpret_cast<const std::uint8_t*>(in),
                                    out, count);
}

std::uint32_t narrow(const SmallFloat& type, const float* in, std::byte* out, std::size_t count) {
  return HWY_DYNAMIC_DISPATCH(narrow_any)(type, in, out, count);
}

}  // namespace tenfold::kernels::simd
#endif
