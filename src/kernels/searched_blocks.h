/// The blocks whose scales are found by a search: K-quants, and with importance also Q4_0, Q4_1,
/// Q5_0 and Q5_1.
#pragma once

#include <cstddef>
#include <optional>
#include <span>

#include "core/blocks.h"

namespace tenfold::kernels {

/// Encodes whole blocks, or one row if it has `importance`. If one cannot hold its values, it stops
/// and returns that block's number.
std::optional<std::size_t> search_blocks(const BlockType& type, std::span<const float> values,
                                         std::span<const float> importance, std::byte* out);

}  // namespace tenfold::kernels
