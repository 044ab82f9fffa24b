// Sums and a small matrix product, for merging models. Each value has a lane of its own and no step
// is fused with another, so every target rounds alike. Highway compiles this file once for each
// instruction set; the part under `HWY_ONCE` picks the build to run.
#include "kernels/dispatch.h"
#include "kernels/simd.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "kernels/simd_arithmetic.cpp"
#include <hwy/foreach_target.h>
// Must follow foreach_target.h.
#include <hwy/highway.h>

HWY_BEFORE_NAMESPACE();
namespace tenfold::kernels::simd::HWY_NAMESPACE {

namespace hn = hwy::HWY_NAMESPACE;

template <class Tag, class Vector>
HWY_INLINE void add_scaled(Tag tag, Vector sum, float scale, float* at) {
  hn::StoreU(hn::Add(hn::LoadU(tag, at), hn::Mul(sum, hn::Set(tag, scale))), tag, at);
}

/// One vector of one row.
template <class Tag>
HWY_INLINE void multiply_small(Tag tag, const Product& product, std::size_t row, std::size_t column,
                               float* out) {
  auto sum = hn::Zero(tag);
  for (std::size_t k = 0; k < product.rank; ++k)
    sum = hn::Add(sum, hn::Mul(hn::Set(tag, product.left[row * product.rank + k]),
                               hn::LoadU(tag, product.right + k * product.columns + column)));
  add_scaled(tag, sum, product.scale, out + row * product.columns + column);
}

/// Two vectors of four rows, whose sums stay in registers.
template <class Tag>
HWY_INLINE void multiply_large(Tag tag, const Product& product, std::size_t row, std::size_t column,
                               float* out) {
  const std::size_t lanes = hn::Lanes(tag);
  const auto [left, right, rows, rank, columns, scale] = product;
  auto a0 = hn::Zero(tag);
  auto a1 = a0, b0 = a0, b1 = a0, c0 = a0, c1 = a0, d0 = a0,
       d1 = a0;  // NOLINT(*-isolate-declaration)
  for (std::size_t k = 0; k < rank; ++k) {
    const auto first = hn::LoadU(tag, right + k * columns + column);
    const auto second = hn::LoadU(tag, right + k * columns + column + lanes);
    const auto add = [&](float factor, auto& to_first, auto& to_second) HWY_ATTR {
      to_first = hn::Add(to_first, hn::Mul(hn::Set(tag, factor), first));
      to_second = hn::Add(to_second, hn::Mul(hn::Set(tag, factor), second));
    };
    add(left[row * rank + k], a0, a1);
    add(left[(row + 1) * rank + k], b0, b1);
    add(left[(row + 2) * rank + k], c0, c1);
    add(left[(row + 3) * rank + k], d0, d1);
  }
  float* at = out + row * columns + column;
  add_scaled(tag, a0, scale, at);
  add_scaled(tag, a1, scale, at + lanes);
  add_scaled(tag, b0, scale, at + columns);
  add_scaled(tag, b1, scale, at + columns + lanes);
  add_scaled(tag, c0, scale, at + 2 * columns);
  add_scaled(tag, c1, scale, at + 2 * columns + lanes);
  add_scaled(tag, d0, scale, at + 3 * columns);
  add_scaled(tag, d1, scale, at + 3 * columns + lanes);
}

void multiply_and_add(const Product product, float* out) {
  const hn::ScalableTag<float> whole;
  const std::size_t lanes = hn::Lanes(whole);
  const std::size_t block_rows = product.rows - product.rows % 4;
  const std::size_t block_columns = product.columns - product.columns % (2 * lanes);
  for (std::size_t column = 0; column < block_columns; column += 2 * lanes) {
    for (std::size_t row = 0; row < block_rows; row += 4)
      multiply_large(whole, product, row, column, out);
  }
  for (std::size_t row = 0; row < product.rows; ++row) {
    std::size_t column = row < block_rows ? block_columns : 0;
    for (; column + lanes <= product.columns; column += lanes)
      multiply_small(whole, product, row, column, out);
    for (; column < product.columns; ++column)
      multiply_small(hn::CappedTag<float, 1>(), product, row, column, out);
  }
}

template <class Tag>
HWY_INLINE auto load_addend(Tag tag, const Addend& addend, std::size_t at) {
  if (!addend.is_bfloat16)
    return hn::LoadU(tag, reinterpret_cast<const float*>(addend.values) + at);
  const auto bits = hn::LoadU(hn::Rebind<std::uint16_t, Tag>(),
                              reinterpret_cast<const std::uint16_t*>(addend.values) + at);
  return hn::BitCast(tag, hn::ShiftLeft<16>(hn::PromoteTo(hn::RebindToUnsigned<Tag>(), bits)));
}

template <class Tag>
HWY_INLINE void sum_at(Tag tag, const Sum& sum, std::size_t at, float* out) {
  const auto first = load_addend(tag, sum.addends[0], at);
  const bool is_relative = sum.kind == Sum::Kind::relative_to_first;
  auto total = is_relative ? hn::Zero(tag) : hn::Mul(first, hn::Set(tag, sum.addends[0].weight));
  auto are_equal = hn::Eq(first, first);
  for (const Addend& addend : sum.addends.subspan(1)) {
    const auto value = load_addend(tag, addend, at);
    are_equal = hn::And(are_equal, hn::Eq(value, first));
    total = hn::Add(
        total, hn::Mul(is_relative ? hn::Sub(value, first) : value, hn::Set(tag, addend.weight)));
  }
  if (sum.kind != Sum::Kind::plain) {
    total = is_relative ? hn::Add(first, total) : hn::Div(total, hn::Set(tag, sum.total_weight));
    total = hn::IfThenElse(are_equal, first, total);
  }
  hn::StoreU(total, tag, out + at);
}

void sum_all(const Sum sum, float* out, std::size_t count) {
  const hn::ScalableTag<float> whole;
  std::size_t at = 0;
  for (; at + hn::Lanes(whole) <= count; at += hn::Lanes(whole)) sum_at(whole, sum, at, out);
  for (; at < count; ++at) sum_at(hn::CappedTag<float, 1>(), sum, at, out);
}

}  // namespace tenfold::kernels::simd::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace tenfold::kernels::simd {

void add_product(const Product& product, float* out) {
  TENFOLD_DISPATCH(multiply_and_add)(product, out);
}

void weighted_sum(const Sum& sum, float* out, std::size_t count) {
  TENFOLD_DISPATCH(sum_all)(sum, out, count);
}

}  // namespace tenfold::kernels::simd
#endif
