/// How two runs of numbers differ. The results for consecutive runs can be merged.
#pragma once

#include <tenfold/dtype.h>

#include <cstddef>
#include <cstdint>
#include <optional>
#include <span>

#include "kernels/summary.h"

namespace tenfold::kernels {

/// Two finite numbers agree if `|a - b| <= absolute + relative * |b|`.
struct Tolerance {
  double absolute = 0;
  double relative = 0;
};

struct Comparison {
  /// The number of elements compared.
  std::uint64_t size = 0;
  /// The number of elements that do not agree.
  std::uint64_t differing = 0;
  /// The position of the first element that does not agree.
  std::optional<std::uint64_t> first{};
  /// The largest `|a - b|`; infinite if a NaN or an infinity faces a different value.
  double largest = 0;
  /// Sums over the elements that are finite on both sides: of |a|^2, |b|^2, |a - b|^2 and a b.
  Scaled a_squares{};
  Scaled b_squares{};
  Scaled error_squares{};
  Scaled products{};
  /// A summary of `floor(log2 |a - b|)` over the errors that are finite and not zero.
  Summary exponents{};

  /// Adds the run that follows this one.
  void merge(const Comparison& next);
};

struct Numbers {
  DType dtype;
  /// An element under eight bits takes a byte.
  std::span<const std::byte> elements;
};

/// Compares two runs of equally many elements, without rounding either. NaN agrees with NaN.
Comparison compare(Numbers a, Numbers b, Tolerance tolerance);

}  // namespace tenfold::kernels
