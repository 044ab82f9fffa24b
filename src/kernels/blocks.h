/// Conversion between float32 and ggml's blocks, bit for bit as ggml's reference functions do it.
#pragma once

#include <cstddef>
#include <optional>
#include <span>

#include "core/blocks.h"

namespace tenfold::kernels {

/// Decodes whole blocks into `out`, which must be aligned and have room for all their elements.
void dequantize(const BlockType& type, std::span<const std::byte> blocks, float* out);

/// Whether `quantize` can write this type: true of Q4_0, Q4_1, Q5_0, Q5_1, Q8_0, and Q2_K to Q6_K.
constexpr bool can_quantize(const BlockType& type) {
  return type.id <= BlockId::q6_k && type.id != BlockId::q8_1;
}

/// Encodes `in`, which is a whole number of blocks, and returns nullopt. If a block has an element
/// that is not finite or is too large for a float16 scale, it stops and returns that element's
/// position. With `importance`, which says how much the error in each column counts, `in` is one
/// row.
std::optional<std::size_t> quantize(const BlockType& type, std::span<const float> in,
                                    std::byte* out, std::span<const float> importance = {});

}  // namespace tenfold::kernels
