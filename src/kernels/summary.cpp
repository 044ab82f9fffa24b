// Computes statistics and a histogram in pieces that can be merged, so that a tensor is read once
// and on many threads. Elements are widened to doubles and summarised a tile at a time. For a long
// run of 8-bit or 16-bit elements it is faster to count each bit pattern, and then summarise the
// distinct values with their counts as weights. Merging corrects the spread for the distance
// between the two means, and moves both histograms to a grid that covers the joint range.
#include "kernels/summary.h"

#include <algorithm>
#include <cfloat>
#include <complex>
#include <cstring>
#include <numeric>
#include <utility>
#include <vector>

#include "core/dtype.h"
#include "kernels/cast.h"
#include "kernels/float_environment.h"

namespace tenfold::kernels {
namespace {

std::int64_t bin_of(double value, int exponent) {
  const double scaled = std::ldexp(value, -exponent);
  // A tiny negative value may underflow to zero when it is scaled.
  return scaled == 0 && value < 0 ? -1 : static_cast<std::int64_t>(std::floor(scaled));
}

/// The finest grid on which the range needs no more bins than there are.
Bins empty_bins(double low, double high) {
  int exponent = std::max(std::ilogb(std::max({-low, high, 0x1p-970})) - 52,
                          high > low ? std::ilogb(std::min(high - low, DBL_MAX)) - 5 : 0 - 1022);
  while (bin_of(high, exponent) - bin_of(low, exponent) >= Bins::most) ++exponent;
  return {exponent, bin_of(low, exponent)};
}

/// Adds the counts of `from` to `into`, whose grid is at least as coarse and covers them.
void pour(const Bins& from, Bins& into) {
  const int shift = std::min(into.exponent - from.exponent, 63);
  for (std::int64_t i = 0; i < Bins::most; ++i) {
    if (const auto count = from.counts.at(static_cast<std::size_t>(i)); count != 0)
      into.counts.at(static_cast<std::size_t>(((from.first + i) >> shift) - into.first)) += count;
  }
}

/// Summarises finite values, of which `values[i]` occurs `weight(i)` times, and at least once.
template <class Weight>
Summary of_finite(std::span<const double> values, Weight weight) {
  Summary summary;
  if (values.empty()) return summary;
  double low = values[0];
  double high = low;
  for (const double value : values) {
    low = value < low ? value : low;
    high = value > high ? value : high;
  }
  summary.min = {low};
  summary.max = {high};
  summary.bins = empty_bins(low, high);
  // Measuring in bin widths avoids overflow, and measuring from the first value avoids
  // cancellation.
  const double scale = std::ldexp(1.0, -summary.bins.exponent);
  const double origin = values[0] * scale;
  double sum = 0;
  for (std::size_t i = 0; i < values.size(); ++i) {
    const double scaled = values[i] * scale;
    const auto whole = static_cast<std::int64_t>(scaled);
    // A tiny negative value may underflow to zero when it is scaled.
    const bool is_below = static_cast<double>(whole) > scaled || (whole == 0 && values[i] < 0);
    summary.bins
        .counts[static_cast<std::size_t>(whole - (is_below ? 1 : 0) - summary.bins.first)] +=
        weight(i);
    summary.zeros += values[i] == 0 ? weight(i) : 0;
    summary.finite += weight(i);
    sum += (scaled - origin) * static_cast<double>(weight(i));
  }
  const double mean = sum / static_cast<double>(summary.finite);
  double spread = 0;
  for (std::size_t i = 0; i < values.size(); ++i) {
    const double distance = values[i] * scale - origin - mean;
    spread += distance * distance * static_cast<double>(weight(i));
  }
  const Precise scaled_mean = Precise{origin}.plus(mean);
  summary.mean = {scaled_mean.rounded / scale, scaled_mean.rest / scale};
  summary.spread = {spread, 2 * summary.bins.exponent};
  return summary;
}

void widen_to_doubles(DType dtype, std::span<const std::byte> elements,
                      std::vector<double>& values) {
  const std::size_t count = elements.size() / item_size(dtype);
  values.resize(is_complex(dtype) ? 2 * count : count);
  cast(component_type(dtype), elements, DType::float64, std::as_writable_bytes(std::span(values)),
       Casting::round);
  for (std::size_t i = 0; is_complex(dtype) && i < count; ++i) {
    const auto [real, imaginary] = std::array{values[2 * i], values[2 * i + 1]};
    values[i] =
        std::isnan(real) || std::isnan(imaginary) ? real + imaginary : std::hypot(real, imaginary);
  }
  values.resize(count);
}

/// Recomputes the minimum, maximum, mean and spread of 64-bit integers, which doubles would round.
template <class Whole>
void set_exact_figures(std::span<const std::byte> elements, Summary& summary) {
  std::vector<Whole> values(elements.size() / sizeof(Whole));
  std::memcpy(values.data(), elements.data(), elements.size());
  const auto [low, high] = std::ranges::minmax(values);
  summary.min = Precise::of(low);
  summary.max = Precise::of(high);
  const auto count = static_cast<Integer>(values.size());
  const Integer sum = std::accumulate(values.begin(), values.end(), Integer{0});
  summary.mean =
      Precise::of(sum / count).plus(static_cast<double>(sum % count) / static_cast<double>(count));
  double spread = 0;
  for (const Whole value : values) {
    const double distance = Precise::of(value).minus(summary.mean);
    spread += distance * distance;
  }
  summary.spread = {spread};
}

Summary one_by_one(DType dtype, std::span<const std::byte> elements) {
  Summary total;
  std::vector<double> values;
  const std::size_t tile_size = std::size_t{4096} * item_size(dtype);
  for (std::size_t at = 0; at < elements.size(); at += tile_size) {
    const auto run = elements.subspan(at, std::min(tile_size, elements.size() - at));
    widen_to_doubles(dtype, run, values);
    const auto is_special = [](double value) { return !(std::abs(value) <= DBL_MAX); };
    const auto first = std::ranges::find_if(values, is_special);
    const auto position = static_cast<std::uint64_t>(first - values.begin());
    const auto nan = static_cast<std::uint64_t>(
        std::count_if(first, values.end(), [](double value) { return std::isnan(value); }));
    const auto finite =
        static_cast<std::size_t>(std::remove_if(first, values.end(), is_special) - values.begin());
    Summary summary =
        of_finite(std::span(values).first(finite), [](std::size_t) { return std::uint64_t{1}; });
    summary.nan = nan;
    summary.inf = values.size() - finite - nan;
    if (finite != values.size()) summary.first_nonfinite = position;
    if (dtype == DType::int64) set_exact_figures<std::int64_t>(run, summary);
    if (dtype == DType::uint64) set_exact_figures<std::uint64_t>(run, summary);
    total.merge(summary);
  }
  return total;
}

template <class Code>
Code code_at(std::span<const std::byte> elements, std::size_t i) {
  Code code{};
  std::memcpy(&code, &elements[i * sizeof(Code)], sizeof(Code));
  return code;
}

template <class Code>
std::vector<std::uint32_t> count_codes(std::span<const std::byte> elements) {
  // Neighbouring bytes are often equal, and each increment of one counter waits for the one before.
  // So bytes are counted in eight tables, which are added up at the end.
  constexpr std::size_t codes = std::size_t{1} << 8 * sizeof(Code);
  constexpr std::size_t tables = sizeof(Code) == 1 ? 8 : 1;
  constexpr std::size_t per_word = 8 / sizeof(Code);
  std::vector<std::uint32_t> counts(tables * codes);
  for (std::size_t i = 0; i < elements.size() / 8; ++i) {
    const auto word = code_at<std::uint64_t>(elements, i);
    for (std::size_t k = 0; k < per_word; ++k)
      ++counts[k % tables * codes + static_cast<Code>(word >> 8 * sizeof(Code) * k)];
  }
  for (std::size_t i = elements.size() / 8 * per_word; i < elements.size() / sizeof(Code); ++i)
    ++counts[code_at<Code>(elements, i)];
  for (std::size_t i = codes; i < counts.size(); ++i) counts[i % codes] += counts[i];
  counts.resize(codes);
  return counts;
}

/// Summarises a run by counting how often each bit pattern occurs, and converting each only once.
template <class Code>
Summary by_counting(DType dtype, std::span<const std::byte> elements) {
  std::vector<std::uint32_t> counts = count_codes<Code>(elements);
  std::vector<Code> codes;
  for (std::size_t code = 0; code < counts.size(); ++code) {
    if (counts[code] != 0) codes.push_back(static_cast<Code>(code));
  }
  std::vector<double> values;
  widen_to_doubles(dtype, std::as_bytes(std::span(codes)), values);
  std::uint64_t nan = 0;
  std::uint64_t inf = 0;
  std::size_t kept = 0;
  for (std::size_t i = 0; i < codes.size(); ++i) {
    if (std::isfinite(values[i])) {
      values[kept] = values[i];
      codes[kept++] = codes[i];
    } else {
      (std::isnan(values[i]) ? nan : inf) += std::exchange(counts[codes[i]], 0);
    }
  }
  Summary summary = of_finite(std::span(values).first(kept),
                              [&](std::size_t i) { return std::uint64_t{counts[codes[i]]}; });
  summary.nan = nan;
  summary.inf = inf;
  for (std::size_t i = 0; nan + inf != 0 && !summary.first_nonfinite; ++i) {
    if (counts[code_at<Code>(elements, i)] == 0) summary.first_nonfinite = i;
  }
  return summary;
}

}  // namespace

void Summary::merge(const Summary& next) {
  if (!first_nonfinite && next.first_nonfinite) first_nonfinite = count() + *next.first_nonfinite;
  zeros += next.zeros;
  nan += next.nan;
  inf += next.inf;
  if (next.finite == 0) return;
  const double share = static_cast<double>(next.finite) / static_cast<double>(finite + next.finite);
  // The whole distance between the means could overflow.
  const double half_step = next.mean.halved().minus(mean.halved());
  spread += next.spread;
  spread += Scaled::product(half_step, half_step).times({static_cast<double>(finite) * share, 2});
  mean = finite == 0 ? next.mean : mean.plus(half_step * share).plus(half_step * share);
  min = std::min(min, next.min);
  max = std::max(max, next.max);
  Bins joined = empty_bins(min.rounded, max.rounded);
  if (finite != 0) pour(bins, joined);
  pour(next.bins, joined);
  bins = joined;
  finite += next.finite;
}

Summary summarise(DType dtype, std::span<const std::byte> elements) {
  const DefaultFloatEnvironment environment;
  if (item_size(dtype) == 1 && elements.size() >= 1 << 10)
    return by_counting<std::uint8_t>(dtype, elements);
  if (item_size(dtype) == 2 && elements.size() >= 1 << 16)
    return by_counting<std::uint16_t>(dtype, elements);
  return one_by_one(dtype, elements);
}

Summary repeated(double value, std::uint64_t count) {
  return of_finite(std::span(&value, count != 0 ? 1 : 0), [&](std::size_t) { return count; });
}

}  // namespace tenfold::kernels
