/// Numbers that a double cannot hold, with the same results on every CPU.
#pragma once

#include <algorithm>
#include <cmath>
#include <compare>

#include "kernels/integers.h"

namespace tenfold::kernels {

/// A double and what rounding to it lost. Together they hold every 64-bit integer.
struct Precise {
  double rounded = 0;
  double rest = 0;

  static Precise of(Integer number) {
    const auto nearest = static_cast<double>(number);
    return {nearest, static_cast<double>(number - static_cast<Integer>(nearest))};
  }
  Integer to_integer() const { return static_cast<Integer>(rounded) + static_cast<Integer>(rest); }

  /// Knuth's exact sum.
  Precise plus(double step) const {
    const double added = step + rest;
    const double sum = rounded + added;
    const double taken = sum - rounded;
    return {sum, (rounded - (sum - taken)) + (added - taken)};
  }
  double minus(const Precise& other) const {
    return (rounded - other.rounded) + (rest - other.rest);
  }
  Precise halved() const { return {rounded / 2, rest / 2}; }

  auto operator<=>(const Precise& other) const = default;
};

/// `fraction * 2^exponent`, for sums of squares of doubles, which may overflow or underflow one.
struct Scaled {
  double fraction = 0;
  int exponent = 0;

  static Scaled product(double a, double b) {
    int of_a = 0;
    int of_b = 0;
    const double fractions = std::frexp(a, &of_a) * std::frexp(b, &of_b);
    return {fractions, of_a + of_b};
  }

  Scaled& operator+=(const Scaled& other) {
    if (fraction == 0) return *this = other;
    if (other.fraction == 0) return *this;
    const int larger = std::max(exponent, other.exponent);
    fraction = std::ldexp(fraction, exponent - larger) +
               std::ldexp(other.fraction, other.exponent - larger);
    exponent = larger;
    return *this;
  }

  Scaled times(const Scaled& other) const {
    const Scaled fractions = product(fraction, other.fraction);
    return {fractions.fraction, fractions.exponent + exponent + other.exponent};
  }
  Scaled over(const Scaled& other) const {
    int of_this = 0;
    int of_other = 0;
    const double fractions = std::frexp(fraction, &of_this) / std::frexp(other.fraction, &of_other);
    return {fractions, exponent + of_this - other.exponent - of_other};
  }
  Scaled root() const { return {std::sqrt(std::ldexp(fraction, exponent & 1)), exponent >> 1}; }
  double value() const { return std::ldexp(fraction, exponent); }
};

}  // namespace tenfold::kernels
