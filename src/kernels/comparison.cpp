// Compares two runs of numbers whose types may differ. Both are widened, a tile at a time, to a
// type that holds them exactly: double if both are narrower than 64 bits, and otherwise a complex
// long double. One pass counts the elements outside the tolerance, and gathers the sums from which
// the caller works out the relative error and the cosine.
#include "kernels/comparison.h"

#include <algorithm>
#include <complex>
#include <cstring>
#include <numeric>
#include <vector>

#include "core/dtype.h"
#include "kernels/cast.h"
#include "kernels/float_environment.h"

namespace tenfold::kernels {
namespace {

constexpr std::size_t compared_at_once = 4096;

template <class T>
void load_as(Numbers numbers, std::vector<T>& values) {
  values.resize(numbers.elements.size() / item_size(numbers.dtype));
  cast(numbers.dtype, numbers.elements, dtype_of<T>(), std::as_writable_bytes(std::span(values)),
       Casting::round);
}

/// A type that holds every number of every dtype.
using Exact = std::complex<long double>;

template <class Via>
void load_through(Numbers numbers, std::vector<Exact>& values) {
  std::vector<Via> loaded;
  load_as(numbers, loaded);
  values.clear();
  for (const Via value : loaded)
    values.emplace_back(
        static_cast<std::conditional_t<std::integral<Via>, long double, Via>>(value));
}

void load_as(Numbers numbers, std::vector<Exact>& values) {
  (numbers.dtype == DType::int64    ? load_through<std::int64_t>
   : numbers.dtype == DType::uint64 ? load_through<std::uint64_t>
                                    : load_through<std::complex<double>>)(numbers, values);
}

bool is_same(long double a, long double b) { return a == b || (std::isnan(a) && std::isnan(b)); }

/// Counts errors by their binary exponent, which is cheaper than summarising each one.
class Exponents {
 public:
  void add(double error) { ++counts_[std::bit_cast<std::uint64_t>(error) >> 52]; }

  Summary summary() const {
    Summary total;
    for (std::size_t field = 1; field + 1 < counts_.size(); ++field) {
      if (counts_[field] != 0)
        total.merge(repeated(static_cast<double>(field) - 1023, counts_[field]));
    }
    return total;
  }

 private:
  std::vector<std::uint32_t> counts_ = std::vector<std::uint32_t>(2048);
};

template <class T>
Comparison compare_values(const std::vector<T>& as, const std::vector<T>& bs, Tolerance tolerance,
                          Exponents& exponents) {
  Comparison result{.size = as.size()};
  decltype(std::abs(T())) a_squares = 0;
  auto b_squares = a_squares;
  auto error_squares = a_squares;
  auto products = a_squares;
  for (std::size_t i = 0; i < as.size(); ++i) {
    const T a = as[i];
    const T b = bs[i];
    const auto error = std::abs(a - b);
    bool differs = error > tolerance.absolute + tolerance.relative * std::abs(b);
    if (std::isfinite(error)) {
      a_squares += std::norm(a);
      b_squares += std::norm(b);
      error_squares += error * error;
      products += std::real(a) * std::real(b) + std::imag(a) * std::imag(b);
      result.largest = std::max(result.largest, static_cast<double>(error));
      exponents.add(static_cast<double>(error));
    } else {
      differs = !is_same(std::real(a), std::real(b)) || !is_same(std::imag(a), std::imag(b));
      if (differs) result.largest = HUGE_VAL;
    }
    if (differs && result.differing++ == 0) result.first = i;
  }
  result.a_squares = a_squares;
  result.b_squares = b_squares;
  result.error_squares = error_squares;
  result.products = products;
  return result;
}

/// Returns the sum of the squares, which is finite only if every element is.
double sum_of_squares(const std::vector<float>& values) {
  std::array<double, 8> sums{};
  const std::size_t whole = values.size() - values.size() % sums.size();
  for (std::size_t i = 0; i < whole; i += sums.size()) {
    for (std::size_t k = 0; k < sums.size(); ++k) sums[k] += double{values[i + k]} * values[i + k];
  }
  for (std::size_t i = whole; i < values.size(); ++i) sums[0] += double{values[i]} * values[i];
  return std::accumulate(sums.begin(), sums.end(), 0.0);
}

template <class T>
Comparison compare_as(Numbers a, Numbers b, Tolerance tolerance) {
  const auto tile_of = [](Numbers numbers, std::size_t first) {
    const auto rest = numbers.elements.subspan(first * item_size(numbers.dtype));
    return Numbers{numbers.dtype,
                   rest.first(std::min(rest.size(), compared_at_once * item_size(numbers.dtype)))};
  };
  Comparison total;
  Exponents exponents;
  std::vector<T> as;
  std::vector<T> bs;
  std::vector<float> floats;
  while (total.size * item_size(a.dtype) < a.elements.size()) {
    const Numbers left = tile_of(a, total.size);
    const Numbers right = tile_of(b, total.size);
    // Tensors that differ often have many identical tiles, which add only to the sums.
    if (a.dtype == b.dtype && is_floating(a.dtype) && a.dtype != DType::float64 &&
        std::memcmp(left.elements.data(), right.elements.data(), left.elements.size()) == 0) {
      load_as(left, floats);
      if (const double squares = sum_of_squares(floats); std::isfinite(squares)) {
        total.merge({.size = floats.size(),
                     .a_squares = squares,
                     .b_squares = squares,
                     .products = squares});
        continue;
      }
    }
    load_as(left, as);
    load_as(right, bs);
    total.merge(compare_values(as, bs, tolerance, exponents));
  }
  total.exponents = exponents.summary();
  return total;
}

}  // namespace

void Comparison::merge(const Comparison& next) {
  if (!first && next.first) first = size + *next.first;
  size += next.size;
  differing += next.differing;
  largest = std::max(largest, next.largest);
  a_squares += next.a_squares;
  b_squares += next.b_squares;
  error_squares += next.error_squares;
  products += next.products;
  exponents.merge(next.exponents);
}

Comparison compare(Numbers a, Numbers b, Tolerance tolerance) {
  const DefaultFloatEnvironment environment;
  // A double holds every narrower number, and its square.
  const bool are_narrow = bit_width(a.dtype) < 64 && bit_width(b.dtype) < 64;
  return are_narrow ? compare_as<double>(a, b, tolerance) : compare_as<Exact>(a, b, tolerance);
}

}  // namespace tenfold::kernels
