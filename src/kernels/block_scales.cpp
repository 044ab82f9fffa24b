// ggml keeps these codes in bytes, and a scale that came out negative wraps around in them. That is
// kept, since the blocks are to equal ggml's.
#include "kernels/block_scales.h"

#include <algorithm>
#include <cmath>
#include <utility>

#include "kernels/simd_search.h"

namespace tenfold::kernels {
namespace {

using simd::nearest;

int in_byte(int code) { return code & 0xff; }

float largest_of(std::span<const float> scales) {
  float largest = 0;
  for (const float scale : scales) largest = std::max(largest, scale);
  return largest;
}

/// The best of nine inverse factors around the one that gives the largest scale the code `top`.
float best_inverse(std::span<const float> scales, std::span<const float> weights, int top,
                   float largest) {
  float best = 0;
  float best_error = 0;
  for (const int tenths : {0, -4, -3, -2, -1, 1, 2, 3, 4}) {
    const float inverse = (0.1F * static_cast<float>(tenths) + static_cast<float>(top)) / largest;
    const float factor = 1 / inverse;
    float error = 0;
    for (std::size_t i = 0; i < scales.size(); ++i) {
      const int code = nearest(inverse * scales[i]);
      const float miss = scales[i] - factor * static_cast<float>(tenths == 0 ? in_byte(code)
                                                                             : std::min(top, code));
      error += weights[i] * miss * miss;
    }
    if (tenths == 0 || error < best_error) {
      best = inverse;
      best_error = error;
    }
  }
  return best;
}

}  // namespace

BlockScales scale_to_largest(std::span<const float> scales, int top) {
  const float largest = largest_of(scales);
  BlockScales result{largest / static_cast<float>(top)};
  for (std::size_t i = 0; largest > 0 && i < scales.size(); ++i)
    result.codes[i] = in_byte(nearest(static_cast<float>(top) / largest * scales[i]));
  return result;
}

BlockScales scale_to_extreme(std::span<const float> scales, int half, float least) {
  float extreme = 0;
  for (const float scale : scales) extreme = std::abs(scale) > std::abs(extreme) ? scale : extreme;
  if (extreme == 0 || std::abs(extreme) < least) return {};
  const float inverse = static_cast<float>(-half) / extreme;
  BlockScales result{1 / inverse};
  for (std::size_t i = 0; i < scales.size(); ++i)
    result.codes[i] = std::clamp(nearest(inverse * scales[i]), -half, half - 1);
  return result;
}

BlockScales scale_by_weight(std::span<const float> scales, std::span<const float> weights,
                            int top) {
  const float largest = largest_of(scales);
  if (largest < 1e-15F) return {};
  const float inverse = best_inverse(scales, weights, top, largest);
  BlockScales result;
  float products = 0;
  float squares = 0;
  const auto product = [&](std::size_t i, int code) {
    return weights[i] * scales[i] * static_cast<float>(code);
  };
  const auto square = [&](std::size_t i, int code) {
    return weights[i] * static_cast<float>(code) * static_cast<float>(code);
  };
  for (std::size_t i = 0; i < scales.size(); ++i) {
    const int code = std::min(top, nearest(inverse * scales[i]));
    result.codes[i] = in_byte(code);
    products += product(i, code);
    squares += square(i, code);
  }
  // Each code in turn becomes the one that suits the factor of all the others, if that is better.
  bool has_changed = true;
  for (int round = 0; round < 5 && std::exchange(has_changed, false); ++round) {
    for (std::size_t i = 0; i < scales.size(); ++i) {
      float new_products = products - product(i, result.codes[i]);
      float new_squares = squares - square(i, result.codes[i]);
      if (!(new_products > 0 && new_squares > 0)) continue;
      const int code = std::min(top, nearest(scales[i] * new_squares / new_products));
      new_products += product(i, code);
      new_squares += square(i, code);
      if (code != result.codes[i] &&
          new_products * new_products * squares > products * products * new_squares) {
        result.codes[i] = in_byte(code);
        products = new_products;
        squares = new_squares;
        has_changed = true;
      }
    }
  }
  result.factor = squares > 0 ? products / squares : 0;
  return result;
}

}  // namespace tenfold::kernels
