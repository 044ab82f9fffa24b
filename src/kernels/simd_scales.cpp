// The arithmetic of weights that are codes with separate scales. No step is fused with another, so
// that every target, and the loops over the last few values, round alike. Highway compiles this
// file once for each instruction set; the part under `HWY_ONCE` picks the build to run.
#include <algorithm>
#include <bit>

#include "kernels/simd.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "kernels/simd_scales.cpp"
#include <hwy/foreach_target.h>
// Must follow foreach_target.h.
#include <hwy/highway.h>

HWY_BEFORE_NAMESPACE();
namespace tenfold::kernels::simd::HWY_NAMESPACE {

namespace hn = hwy::HWY_NAMESPACE;

/// Calls `step(tag, position)` for whole vectors, and then for each of the remaining values alone.
template <class Step>
HWY_INLINE void for_each_vector(std::size_t begin, std::size_t end, const Step& step) {
  const hn::ScalableTag<float> whole;
  for (; begin + hn::Lanes(whole) <= end; begin += hn::Lanes(whole)) step(whole, begin);
  for (; begin < end; ++begin) step(hn::CappedTag<float, 1>(), begin);
}

template <class Tag, class Vector>
HWY_INLINE void scale_at(Tag tag, float* at, Vector zero, Vector scale, Vector factor,
                         Vector bias) {
  hn::StoreU(hn::Add(hn::Mul(hn::Mul(hn::Sub(hn::LoadU(tag, at), zero), scale), factor), bias), tag,
             at);
}

void scale_one_by_one(float* values, std::size_t count, const RowScales row) {
  for_each_vector(0, count, [&](auto tag, std::size_t i) HWY_ATTR {
    const hn::RebindToSigned<decltype(tag)> ints;
    const auto take = [&](const float* from, float otherwise) HWY_ATTR {
      if (from == nullptr) return hn::Set(tag, otherwise);
      return row.groups != nullptr ? hn::GatherIndex(tag, from, hn::LoadU(ints, row.groups + i))
                                   : hn::LoadU(tag, from + i);
    };
    scale_at(tag, values + i, hn::Add(take(row.zeros, 0), hn::Set(tag, row.zero)),
             take(row.scales, 1), hn::Set(tag, row.factor), take(row.biases, row.bias));
  });
}

void scale_row(float* values, std::size_t count, const RowScales row) {
  if (row.groups != nullptr || row.group_size == 1) return scale_one_by_one(values, count, row);
  std::size_t group = 0;
  for (std::size_t begin = 0, end = row.lead; begin < count;
       begin = end, end += row.group_size, ++group) {
    const float zero = row.zero + (row.zeros != nullptr ? row.zeros[group] : 0);
    const float scale = row.scales[group];
    const float bias = row.biases != nullptr ? row.biases[group] : row.bias;
    for_each_vector(begin, std::min(end, count), [&](auto tag, std::size_t i) HWY_ATTR {
      scale_at(tag, values + i, hn::Set(tag, zero), hn::Set(tag, scale), hn::Set(tag, row.factor),
               hn::Set(tag, bias));
    });
  }
}

void nibbles_of(const std::uint32_t* words, unsigned shift, float* out, std::size_t count) {
  for_each_vector(0, count, [&](auto tag, std::size_t i) HWY_ATTR {
    const hn::RebindToSigned<decltype(tag)> ints;
    const auto word = hn::LoadU(ints, reinterpret_cast<const std::int32_t*>(words + i));
    hn::StoreU(hn::ConvertTo(tag, hn::And(hn::ShiftRightSame(word, static_cast<int>(shift)),
                                          hn::Set(ints, 15))),
               tag, out + i);
  });
}

float largest_of(const float* values, std::size_t count) {
  // As integers, the magnitudes are in the same order, with NaN above all.
  const hn::ScalableTag<std::int32_t> ints;
  const hn::RebindToFloat<decltype(ints)> floats;
  auto most = hn::Zero(ints);
  std::size_t i = 0;
  for (; i + hn::Lanes(ints) <= count; i += hn::Lanes(ints))
    most = hn::Max(
        most, hn::And(hn::BitCast(ints, hn::LoadU(floats, values + i)), hn::Set(ints, 0x7fffffff)));
  std::int32_t bits = hn::GetLane(hn::MaxOfLanes(ints, most));
  for (; i < count; ++i) bits = std::max(bits, std::bit_cast<std::int32_t>(values[i]) & 0x7fffffff);
  return std::bit_cast<float>(bits);
}

void divide_all(float* values, std::size_t count, float divisor, float limit) {
  for_each_vector(0, count, [&](auto tag, std::size_t i) HWY_ATTR {
    const auto quotient = hn::Div(hn::LoadU(tag, values + i), hn::Set(tag, divisor));
    hn::StoreU(hn::Max(hn::Min(quotient, hn::Set(tag, limit)), hn::Set(tag, -limit)), tag,
               values + i);
  });
}

}  // namespace tenfold::kernels::simd::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace tenfold::kernels::simd {

HWY_EXPORT(scale_row);
HWY_EXPORT(nibbles_of);
HWY_EXPORT(largest_of);
HWY_EXPORT(divide_all);

void apply_scales(float* values, std::size_t count, const RowScales& row) {
  HWY_DYNAMIC_DISPATCH(scale_row)(values, count, row);
}

void pick_nibbles(const std::uint32_t* words, unsigned shift, float* out, std::size_t count) {
  HWY_DYNAMIC_DISPATCH(nibbles_of)(words, shift, out, count);
}

float largest_magnitude(const float* values, std::size_t count) {
  return HWY_DYNAMIC_DISPATCH(largest_of)(values, count);
}

void divide_and_clamp(float* values, std::size_t count, float divisor, float limit) {
  HWY_DYNAMIC_DISPATCH(divide_all)(values, count, divisor, limit);
}

}  // namespace tenfold::kernels::simd
#endif
