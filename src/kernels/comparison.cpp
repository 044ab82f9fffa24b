// Compares two runs of numbers whose types may differ. Both are widened, a tile at a time, to a
// type that holds them exactly: double if both are narrower than 64 bits, and otherwise `Exact`.
// One pass counts the elements outside the tolerance, and gathers the sums from which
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
struct Exact {
  Precise real;
  double imaginary = 0;

  std::complex<double> rounded() const { return {real.rounded, imaginary}; }
};

template <class Via>
void load_through(Numbers numbers, std::vector<Exact>& values) {
  std::vector<Via> loaded;
  load_as(numbers, loaded);
  values.clear();
  for (const Via value : loaded) {
    if constexpr (std::integral<Via>) {
      values.push_back({Precise::of(value)});
    } else {
      values.push_back({{value.real()}, value.imag()});
    }
  }
}

void load_as(Numbers numbers, std::vector<Exact>& values) {
  (numbers.dtype == DType::int64    ? load_through<std::int64_t>
   : numbers.dtype == DType::uint64 ? load_through<std::uint64_t>
                                    : load_through<std::complex<double>>)(numbers, values);
}

bool is_same(double a, double b) { return a == b || (std::isnan(a) && std::isnan(b)); }
bool is_same(const Exact& a, const Exact& b) {
  return is_same(a.real.rounded, b.real.rounded) && is_same(a.imaginary, b.imaginary);
}

double magnitude(double value) { return std::abs(value); }
double magnitude(const Exact& value) {
  return value.imaginary == 0 ? std::abs(value.real.rounded) : std::abs(value.rounded());
}

double distance(double a, double b) { return std::abs(a - b); }
double distance(const Exact& a, const Exact& b) {
  return magnitude(Exact{{a.real.minus(b.real)}, a.imaginary - b.imaginary});
}

/// A sum of products. Only those that a double cannot hold safely take the slow way.
class Products {
 public:
  /// For numbers of under 64 bits, whose products always fit.
  void add(double a, double b) { plain_ += a * b; }
  void add(const Exact& a, const Exact& b) {
    add_any(a.real.rounded, b.real.rounded);
    add_any(a.imaginary, b.imaginary);
  }
  Scaled sum() const { return Scaled(extreme_) += Scaled::product(plain_, 1); }

 private:
  void add_any(double a, double b) {
    if (const double size = std::abs(a * b); size > 0x1p-900 && size < 0x1p900) {
      plain_ += a * b;
    } else if (a != 0 && b != 0) {
      extreme_ += Scaled::product(a, b);
    }
  }

  double plain_ = 0;
  Scaled extreme_;
};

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
  Products a_squares;
  Products b_squares;
  Products error_squares;
  Products products;
  for (std::size_t i = 0; i < as.size(); ++i) {
    const T a = as[i];
    const T b = bs[i];
    const double error = distance(a, b);
    const double allowed = tolerance.relative != 0 ? tolerance.relative * magnitude(b) : 0;
    bool differs = error > tolerance.absolute + allowed;
    if (std::isfinite(error)) {
      a_squares.add(a, a);
      b_squares.add(b, b);
      error_squares.add(T{error}, T{error});
      products.add(a, b);
      result.largest = std::max(result.largest, error);
      exponents.add(error);
    } else {
      differs = !is_same(a, b);
      if (differs) result.largest = HUGE_VAL;
    }
    if (differs && result.differing++ == 0) result.first = i;
  }
  result.a_squares = a_squares.sum();
  result.b_squares = b_squares.sum();
  result.error_squares = error_squares.sum();
  result.products = products.sum();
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
                     .a_squares = {squares},
                     .b_squares = {squares},
                     .products = {squares}});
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
