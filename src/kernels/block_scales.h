/// A K-quant block stores its groups' scales as small integers times one float16. These choose
/// both, as ggml does.
#pragma once

#include <array>
#include <cstdint>
#include <span>

namespace tenfold::kernels {

struct BlockScales {
  /// Before it is rounded to float16.
  float factor = 0;
  std::array<int, 16> codes{};
};

/// Gives the largest scale the code `top`.
BlockScales scale_to_largest(std::span<const float> scales, int top);

/// Gives the scale of the largest magnitude the code `-half`. Below `least`, all are 0.
BlockScales scale_to_extreme(std::span<const float> scales, int half, float least);

/// Searches for the codes up to `top` that have the least weighted error.
BlockScales scale_by_weight(std::span<const float> scales, std::span<const float> weights, int top);

}  // namespace tenfold::kernels
