/// The searches for the scale of a group of 16 or 32 values, which take nearly all the time of
/// making K-quants. They give the bits that ggml's do, on every target.
#pragma once

#include <bit>
#include <cstddef>
#include <cstdint>

namespace tenfold::kernels::simd {

/// How much the error of a value `x` counts.
enum class Weighting : std::uint8_t {
  square,                    ///< x²
  magnitude,                 ///< |x|
  magnitude_and_rms,         ///< |x| + the group's root mean square
  importance,                ///< Its importance alone.
  importance_and_magnitude,  ///< Its importance times sqrt(the group's variance + x²).
};

struct Groups {
  const float* values;
  std::size_t count;
  unsigned size;
  Weighting weighting;
  /// One for each value, if the weighting needs it.
  const float* importance = nullptr;
  /// One for each group, if the weighting needs it.
  const float* variances = nullptr;
};

/// A code stands for `scale * code + minimum`.
struct Fit {
  float scale;
  float minimum;
  /// The codes that were fitted are nearest to `inverse * (value - origin)`. If `inverse` is 0 the
  /// group had nothing to fit, and they are stored as 0.
  float inverse;
  float origin;
  /// The sum of the group's weights.
  float weight;
};

/// Stretches a group's range over `top + first + step * i` codes, for each i from 0 to `last`.
struct RangeSearch {
  int top;
  float first;
  float step;
  int last;
  /// Whether errors count by their magnitude, not their square.
  bool is_absolute = false;
};

/// For codes from 0 to `search.top`, with a minimum.
void fit_range(const Groups& groups, const RangeSearch& search, Fit* fits);

/// For codes from `-half` to `half - 1`, with no minimum.
void fit_symmetric(const Groups& groups, int half, Fit* fits);

/// The same, but it improves one code at a time in place of trying other scales. It writes the
/// codes plus `half`, and sets only the fits' scales.
void refine_symmetric(const Groups& groups, int half, Fit* fits, std::uint8_t* codes);

/// The final codes of one group are nearest to `(value + offset) / step`.
struct Step {
  float step;
  float offset;
};

/// Writes each value's code minus `low`, except in groups whose step is 0.
void round_to_steps(const Groups& groups, const Step* steps, int low, int high,
                    std::uint8_t* codes);

/// Adding this to a float leaves the nearest integer in the low bits.
constexpr float rounder = 0x1.8p23F;
constexpr std::int32_t mantissa_mask = 0x7fffff;
constexpr std::int32_t rounder_mantissa = 0x400000;

/// Rounds as ggml does. Past 2^22 the result is not the nearest integer, but it still decides the
/// bits of blocks whose values are nearly constant.
inline int nearest(float value) {
  return (std::bit_cast<std::int32_t>(value + rounder) & mantissa_mask) - rounder_mantissa;
}

}  // namespace tenfold::kernels::simd
