// Quantizes to Q4_0, Q4_1, Q5_0, Q5_1 and Q8_0. Each block of 32 floats is measured to find its
// scale, and its elements are then multiplied by the inverse of the step and rounded to codes. The
// float operations are those of ggml's reference code, in the same order, since fusing or
// reordering them would change some codes by one. Highway compiles this file once for each
// instruction set; the part under `HWY_ONCE` picks the build to run.
#include <algorithm>
#include <array>
#include <bit>
#include <cmath>
#include <cstring>

#include "kernels/simd.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "kernels/simd_quantize.cpp"
#include <hwy/foreach_target.h>
// Must follow foreach_target.h.
#include <hwy/highway.h>

HWY_BEFORE_NAMESPACE();
namespace tenfold::kernels::simd::HWY_NAMESPACE::encoding {

namespace hn = hwy::HWY_NAMESPACE;

using Ints = hn::CappedTag<std::int32_t, 8>;
using Floats = hn::Rebind<float, Ints>;
constexpr unsigned lanes = hn::MaxLanes(Ints());
constexpr unsigned block_size = 32;

/// Returns a block's largest magnitude. It compares bits, so that a NaN is the largest of all.
HWY_INLINE float largest_magnitude(const float* in) {
  auto largest = hn::Zero(Ints());
  for (unsigned i = 0; i < block_size; i += lanes)
    largest = hn::Max(largest, hn::BitCast(Ints(), hn::Abs(hn::LoadU(Floats(), in + i))));
  return std::bit_cast<float>(hn::GetLane(hn::MaxOfLanes(Ints(), largest)));
}

/// The first element with this magnitude, which settles ties between signs.
HWY_INLINE float first_with(float magnitude, const float* in) {
  std::uint32_t matches = 0;
  for (unsigned i = 0; i < block_size; i += lanes) {
    std::array<std::uint8_t, 8> found{};
    hn::StoreMaskBits(Floats(),
                      hn::Eq(hn::Abs(hn::LoadU(Floats(), in + i)), hn::Set(Floats(), magnitude)),
                      found.data());
    matches |= std::uint32_t{found[0]} << i;
  }
  return in[static_cast<std::size_t>(std::countr_zero(matches)) % block_size];
}

template <unsigned width, bool has_minimum>
HWY_INLINE BlockScale measure(const float* in) {
  const float magnitude = largest_magnitude(in);
  if (!std::isfinite(magnitude)) return {magnitude, 0};
  if (width == 8) return {magnitude / 127, 0};
  if (!has_minimum)
    return {(magnitude == 0 ? 0 : first_with(magnitude, in)) / -(1 << (width - 1)), 0};
  auto low = hn::LoadU(Floats(), in);
  auto high = low;
  for (unsigned i = lanes; i < block_size; i += lanes) {
    low = hn::Min(low, hn::LoadU(Floats(), in + i));
    high = hn::Max(high, hn::LoadU(Floats(), in + i));
  }
  const float least = hn::GetLane(hn::MinOfLanes(Floats(), low));
  const float range = std::abs(hn::GetLane(hn::MaxOfLanes(Floats(), high)) - least);
  return {range / ((1 << width) - 1), least == 0 ? first_with(0, in) : least};
}

HWY_INLINE void put_bytes(const float* in, float inverse, std::byte* out) {
  const hn::Rebind<std::int8_t, Ints> bytes;
  for (unsigned i = 0; i < block_size; i += lanes) {
    const auto value = hn::Mul(hn::LoadU(Floats(), in + i), hn::Set(Floats(), inverse));
    // Adding the float just under a half and truncating rounds halves away from zero.
    const auto nudged = hn::Add(value, hn::CopySignToAbs(hn::Set(Floats(), 0x1.fffffep-2F), value));
    hn::StoreU(hn::DemoteTo(bytes, hn::ConvertTo(Ints(), nudged)), bytes,
               reinterpret_cast<std::int8_t*>(out + i));
  }
}

template <unsigned width>
HWY_INLINE void put_nibbles(const float* in, float minimum, float inverse, float bias,
                            std::byte* out) {
  const hn::Rebind<std::uint8_t, Ints> bytes;
  std::uint32_t fifth_bits = 0;
  const auto low_bits = [&](unsigned i) HWY_ATTR {
    const auto value = hn::Mul(hn::Sub(hn::LoadU(Floats(), in + i), hn::Set(Floats(), minimum)),
                               hn::Set(Floats(), inverse));
    const auto codes = hn::Min(hn::ConvertTo(Ints(), hn::Add(value, hn::Set(Floats(), bias))),
                               hn::Set(Ints(), (1 << width) - 1));
    if (width == 4) return codes;
    std::array<std::uint8_t, 8> found{};
    hn::StoreMaskBits(Ints(), hn::Gt(codes, hn::Set(Ints(), 15)), found.data());
    fifth_bits |= std::uint32_t{found[0]} << i;
    return hn::And(codes, hn::Set(Ints(), 15));
  };
  for (unsigned i = 0; i < 16; i += lanes) {
    hn::StoreU(hn::DemoteTo(bytes, hn::Or(low_bits(i), hn::ShiftLeft<4>(low_bits(16 + i)))), bytes,
               reinterpret_cast<std::uint8_t*>(out + (width == 5 ? 4 : 0) + i));
  }
  if (width == 5) std::memcpy(out, &fifth_bits, 4);
}

template <unsigned width, bool has_minimum>
void each(const float* HWY_RESTRICT in, std::byte* HWY_RESTRICT out, std::span<BlockScale> scales) {
  constexpr unsigned lead = has_minimum ? 4 : 2;
  for (std::size_t i = 0; i < scales.size(); ++i)
    scales[i] = measure<width, has_minimum>(in + i * block_size);
  for (const auto [step, minimum] : scales) {
    const float inverse = step == 0 ? 0 : 1 / step;
    if (!std::isfinite(inverse)) {
      std::memset(out + lead, 0, 4 * width);  // Such a step is zero as a float16.
    } else if constexpr (width == 8) {
      put_bytes(in, inverse, out + lead);
    } else {
      put_nibbles<width>(in, minimum, inverse, (has_minimum ? 0 : 1 << (width - 1)) + 0.5F,
                         out + lead);
    }
    in += block_size;
    out += lead + 4 * width;
  }
}

}  // namespace tenfold::kernels::simd::HWY_NAMESPACE::encoding

namespace tenfold::kernels::simd::HWY_NAMESPACE {
void quantize_any(BlockId type, const float* in, std::byte* out, std::span<BlockScale> scales) {
  using encoding::each;
  (type == BlockId::q4_0   ? each<4, false>
   : type == BlockId::q4_1 ? each<4, true>
   : type == BlockId::q5_0 ? each<5, false>
   : type == BlockId::q5_1 ? each<5, true>
                           : each<8, false>)(in, out, scales);
}
}  // namespace tenfold::kernels::simd::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace tenfold::kernels::simd {

HWY_EXPORT(quantize_any);

void quantize(BlockId type, const float* in, std::byte* out, std::span<BlockScale> scales) {
  HWY_DYNAMIC_DISPATCH(quantize_any)(type, in, out, scales);
}

}  // namespace tenfold::kernels::simd
#endif
