// Sums and a small matrix product, for merging models. Each value has a lane of its own and no step
// is fused with another, so every target rounds alike. Highway compiles this file once for each
// instruction set; the part under `HWY_ONCE` picks the build to run.
#include <algorithm>
#include <array>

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
  const hn::RebindToUnsigned<Tag> words;
  auto differences = hn::Zero(words);
  for (const Addend& addend : sum.addends.subspan(1)) {
    const auto value = load_addend(tag, addend, at);
    differences = hn::Or(differences, hn::BitCast(words, hn::Xor(value, first)));
    total = hn::Add(
        total, hn::Mul(is_relative ? hn::Sub(value, first) : value, hn::Set(tag, addend.weight)));
  }
  if (sum.kind != Sum::Kind::plain) {
    total = is_relative ? hn::Add(first, total) : hn::Div(total, hn::Set(tag, sum.total_weight));
    total = hn::IfThenElse(hn::RebindMask(tag, hn::Eq(differences, hn::Zero(words))), first, total);
  }
  hn::StoreU(total, tag, out + at);
}

void sum_all(const Sum sum, float* out, std::size_t count) {
  const hn::ScalableTag<float> whole;
  std::size_t at = 0;
  for (; at + hn::Lanes(whole) <= count; at += hn::Lanes(whole)) sum_at(whole, sum, at, out);
  for (; at < count; ++at) sum_at(hn::CappedTag<float, 1>(), sum, at, out);
}

#if HWY_TARGET == HWY_SCALAR
std::size_t sum_and_round(const Sum& /*sum*/, std::byte* /*out*/, std::size_t /*count*/) {
  return 0;
}
#else
/// A lane of 32 bits holds two values, which a shift and a mask make floats without moving them
/// between lanes. The steps are those of `sum_at`. An unweighted mean needs fewer, since it keeps
/// equal values exactly by itself. Returns how many values it has done.
template <Sum::Kind Kind, bool IsUnweighted, class Addends>
HWY_INLINE std::size_t sum_pairs(const Addends addends, float total_weight, std::byte* out,
                                 std::size_t count) {
  const hn::ScalableTag<float> floats;
  const hn::RebindToUnsigned<decltype(floats)> pairs;
  const hn::Repartition<std::int16_t, decltype(floats)> halves;
  const auto top = hn::Set(pairs, 0xffff0000);
  const auto even_of = [&](auto both)
                           HWY_ATTR { return hn::BitCast(floats, hn::ShiftLeft<16>(both)); };
  const auto odd_of = [&](auto both) HWY_ATTR { return hn::BitCast(floats, hn::And(both, top)); };
  const auto rounded = [&](auto value) HWY_ATTR {
    const auto bits = hn::BitCast(pairs, value);
    return hn::Add(hn::Add(bits, hn::Set(pairs, 0x7fff)),
                   hn::And(hn::ShiftRight<16>(bits), hn::Set(pairs, 1)));
  };
  const auto weighted = [&](auto value, const Addend& addend) HWY_ATTR {
    return IsUnweighted ? value : hn::Mul(value, hn::Set(floats, addend.weight));
  };
  auto largest = hn::Zero(halves);
  std::size_t at = 0;
  for (; at + hn::Lanes(halves) <= count; at += hn::Lanes(halves)) {
    const auto load = [&](const Addend& addend) HWY_ATTR {
      return hn::LoadU(pairs, reinterpret_cast<const std::uint32_t*>(addend.values + 2 * at));
    };
    constexpr bool is_relative = Kind == Sum::Kind::relative_to_first;
    const auto first = load(addends[0]);
    auto even = is_relative ? hn::Zero(floats) : weighted(even_of(first), addends[0]);
    auto odd = is_relative ? hn::Zero(floats) : weighted(odd_of(first), addends[0]);
    auto differences = hn::Zero(pairs);
    for (std::size_t i = 1; i < addends.size(); ++i) {
      const auto both = load(addends[i]);
      differences = hn::Or(differences, hn::Xor(both, first));
      even = hn::Add(even,
                     weighted(is_relative ? hn::Sub(even_of(both), even_of(first)) : even_of(both),
                              addends[i]));
      odd = hn::Add(odd, weighted(is_relative ? hn::Sub(odd_of(both), odd_of(first)) : odd_of(both),
                                  addends[i]));
    }
    if (Kind != Sum::Kind::plain) {
      even = is_relative ? hn::Add(even_of(first), even)
                         : hn::Div(even, hn::Set(floats, total_weight));
      odd = is_relative ? hn::Add(odd_of(first), odd) : hn::Div(odd, hn::Set(floats, total_weight));
    }
    auto result =
        hn::BitCast(halves, hn::Or(hn::ShiftRight<16>(rounded(even)), hn::And(rounded(odd), top)));
    if (Kind != Sum::Kind::plain && !IsUnweighted)
      result = hn::IfThenElse(hn::Eq(hn::BitCast(halves, differences), hn::Zero(halves)),
                              hn::BitCast(halves, first), result);
    largest = hn::Max(largest, hn::And(result, hn::Set(halves, 0x7fff)));
    hn::StoreU(hn::BitCast(hn::Repartition<std::uint8_t, decltype(floats)>(), result),
               hn::Repartition<std::uint8_t, decltype(floats)>(),
               reinterpret_cast<std::uint8_t*>(out + 2 * at));
  }
  constexpr std::int16_t infinity = 0x7f80;
  return hn::AllTrue(halves, hn::Lt(largest, hn::Set(halves, infinity))) ? at : 0;
}

/// Two or three addends are copied into an array, so that their loop unrolls and they stay in
/// registers.
template <Sum::Kind Kind, bool IsUnweighted = false>
std::size_t sum_pairs_of(const Sum& sum, std::byte* out, std::size_t count) {
  const std::span<const Addend> all = sum.addends;
  if (all.size() == 2)
    return sum_pairs<Kind, IsUnweighted>(std::array{all[0], all[1]}, sum.total_weight, out, count);
  if (all.size() == 3)
    return sum_pairs<Kind, IsUnweighted>(std::array{all[0], all[1], all[2]}, sum.total_weight, out,
                                         count);
  return sum_pairs<Kind, IsUnweighted>(all, sum.total_weight, out, count);
}

std::size_t sum_and_round(const Sum& sum, std::byte* out, std::size_t count) {
  using enum Sum::Kind;
  const auto weighs_one = [](const Addend& addend) { return addend.weight == 1; };
  if (sum.kind == mean && std::ranges::all_of(sum.addends, weighs_one) &&
      sum.total_weight == static_cast<float>(sum.addends.size()))
    return sum_pairs_of<mean, true>(sum, out, count);
  if (sum.kind == plain) return sum_pairs_of<plain>(sum, out, count);
  return sum.kind == mean ? sum_pairs_of<mean>(sum, out, count)
                          : sum_pairs_of<relative_to_first>(sum, out, count);
}
#endif

}  // namespace tenfold::kernels::simd::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace tenfold::kernels::simd {

HWY_EXPORT(multiply_and_add);
HWY_EXPORT(sum_and_round);
HWY_EXPORT(sum_all);

void add_product(const Product& product, float* out) {
  HWY_DYNAMIC_DISPATCH(multiply_and_add)(product, out);
}

std::size_t weighted_sum_as_bfloat16(const Sum& sum, std::byte* out, std::size_t count) {
  return HWY_DYNAMIC_DISPATCH(sum_and_round)(sum, out, count);
}

void weighted_sum(const Sum& sum, float* out, std::size_t count) {
  HWY_DYNAMIC_DISPATCH(sum_all)(sum, out, count);
}

}  // namespace tenfold::kernels::simd
#endif
