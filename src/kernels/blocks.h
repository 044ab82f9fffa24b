/// Conversion between float32 and ggml's blocks, bit for bit as ggml's reference functions do it.
#pragma once

#include <cstddef>
#include <optional>
#include <span>

#include "core/blocks.h"

namespace tenfold::kernels {

/// Decodes whole blocks into `out`, which must be aligned and have room for all their elements.
void dequantize(const BlockType& type, std::span<const std::byte> blocks, float* out);

/// Whether `quantize` can write this type: true of Q4_0, Q4_1, Q5_0, Q5_1 and Q8_0.
constexpr bool can_quantize(const BlockType& type) { return type.id <= BlockId::q8_0; }

/// Encodes `in`, which is a whole number of blocks, and returns nullopt. If a block has an element
/// that is not finite or is too large for a float16 scale, it stops and returns that element's
/// position.
std::optional<std::size_t> quantize(const BlockType& type, std::span<const float> in,
                                    std::byte* out);

}  // namespace tenfold::kernels
