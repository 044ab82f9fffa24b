#pragma once

#include <array>
#include <cstddef>
#include <span>

namespace tenfold::kernels {

/// The sum of the products, in double precision and in an order that is the same on every CPU.
inline double dot(std::span<const float> a, std::span<const float> b) {
  std::array<double, 8> sums{};
  std::size_t i = 0;
  for (; i + sums.size() <= a.size(); i += sums.size()) {
    for (std::size_t lane = 0; lane < sums.size(); ++lane)
      sums[lane] += double{a[i + lane]} * b[i + lane];
  }
  double total = 0;
  for (; i < a.size(); ++i) total += double{a[i]} * b[i];
  for (const double sum : sums) total += sum;
  return total;
}

}  // namespace tenfold::kernels
