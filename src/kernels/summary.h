/// Statistics of a run of numbers, which merge into those of a longer run.
#pragma once

#include <tenfold/dtype.h>

#include <array>
#include <cmath>
#include <cstddef>
#include <cstdint>
#include <optional>
#include <span>

#include "kernels/wide.h"

namespace tenfold::kernels {

/// A histogram in which `counts[i]` is the number of values `x` with `floor(x / 2^exponent)` equal
/// to `first + i`. Grids of powers of two nest, so histograms merge exactly, and the range need not
/// be known beforehand.
struct Bins {
  static constexpr std::int64_t most = 32;
  int exponent = 0;
  std::int64_t first = 0;
  std::array<std::uint64_t, most> counts{};
};

/// The counts cover all values; `min`, `max`, `mean`, `spread` and `bins` cover the finite ones.
struct Summary {
  std::uint64_t finite = 0;
  std::uint64_t zeros = 0;
  std::uint64_t nan = 0;
  std::uint64_t inf = 0;
  /// The position of the first NaN or infinity.
  std::optional<std::uint64_t> first_nonfinite{};
  Precise min{HUGE_VAL};
  Precise max{-HUGE_VAL};
  Precise mean{};
  /// The sum of squared distances from the mean.
  Scaled spread{};
  Bins bins{};

  std::uint64_t count() const { return finite + nan + inf; }
  /// Adds the run that follows this one.
  void merge(const Summary& next);
};

/// Summarises a run of numeric elements. An element under eight bits takes a byte, and a complex
/// number counts as its magnitude.
Summary summarise(DType dtype, std::span<const std::byte> elements);

/// Returns the summary of one finite number that occurs `count` times.
Summary repeated(double value, std::uint64_t count);

}  // namespace tenfold::kernels
