/// The loops that are compiled once for each instruction set and chosen at run time. Every target
/// gives the same bits.
#pragma once

#include <cstddef>
#include <cstdint>
#include <span>

#include "core/blocks.h"
#include "kernels/small_float.h"

namespace tenfold::kernels::simd {

/// Converts `count` small floats to float32, exactly. The type must have a sign bit.
void widen(const SmallFloat& type, const std::byte* in, float* out, std::size_t count);

/// Converts 8-bit floats to bfloat16, exactly. The type must have a sign bit. The pointers need no
/// alignment.
void float8_to_bfloat16(const SmallFloat& type, const std::byte* in, std::byte* out,
                        std::size_t count);

/// Rounds floats to a small type, ties to even, and returns the largest input magnitude as float32
/// bits. The caller must correct the outputs for magnitudes of `type.overflow_from` and above,
/// which include infinities and NaNs.
std::uint32_t narrow(const SmallFloat& type, const float* in, std::byte* out, std::size_t count);

/// Reverses each group of `width` bytes (2, 4 or 8) in place. The bytes need no alignment.
void swap_bytes(std::byte* bytes, std::size_t size, unsigned width);

/// A matrix whose rows start `stride` bytes apart.
template <class Byte>
struct Rows {
  Byte* data;
  std::ptrdiff_t stride;
};

/// `out[c][r] = in[r][c]`, for elements of 1, 2, 4 or 8 bytes. Neither needs alignment.
void transpose(Rows<const std::byte> in, Rows<std::byte> out, std::size_t rows, std::size_t columns,
               unsigned item_size);

/// Decodes `count` blocks. Returns false, having done nothing, for a type that has no loop here.
bool dequantize(const BlockType& type, const std::byte* in, float* out, std::size_t count);

/// Which scale each value of a row takes. With `groups`, that has a position for each value.
/// Otherwise the first `lead` values take the first, and then each `group_size` the next.
struct RowScales {
  const float* scales;
  /// Either may be null.
  const float* zeros;
  const float* biases;
  const std::int32_t* groups;
  std::size_t lead;
  std::size_t group_size;
  /// These hold for all groups.
  float zero;
  float factor;
  float bias;
};

/// Turns each value into `(value - zero) * scale * factor + bias`, rounding after each step.
void apply_scales(float* values, std::size_t count, const RowScales& row);

/// Takes the four bits that start at bit `shift` of each word.
void pick_nibbles(const std::uint32_t* words, unsigned shift, float* out, std::size_t count);

/// The largest magnitude, which is NaN if any value is.
float largest_magnitude(const float* values, std::size_t count);
/// Divides each value, and keeps the result between `-limit` and `limit`.
void divide_and_clamp(float* values, std::size_t count, float divisor, float limit);

/// `scale * (left @ right)`, for row-major matrices of `rows` by `rank` and `rank` by `columns`.
struct Product {
  const float* left;
  const float* right;
  std::size_t rows;
  std::size_t rank;
  std::size_t columns;
  float scale;
};

/// Adds the product to a row-major matrix of its shape.
void add_product(const Product& product, float* out);

/// Aligned values of float32 or bfloat16, and what to multiply them by.
struct Addend {
  const std::byte* values;
  bool is_bfloat16;
  float weight;
};

struct Sum {
  /// In the last two, a value that all the addends have stays exactly, even if it is infinite.
  enum class Kind : std::uint8_t {
    plain,
    mean,               ///< Divided by `total_weight`.
    relative_to_first,  ///< The first, plus the weighted differences from it.
  };

  Kind kind;
  std::span<const Addend> addends;
  float total_weight;
};

void weighted_sum(const Sum& sum, float* out, std::size_t count);
/// The same for addends that are all bfloat16, rounded to bfloat16 in the same pass. Returns how
/// many of the first values it has done: whole vectors of them, or none if any result is not
/// finite.
std::size_t weighted_sum_as_bfloat16(const Sum& sum, std::byte* out, std::size_t count);

/// A block's scale before it is rounded to float16: the distance between the values of consecutive
/// codes and, for Q4_1 and Q5_1, the value of code 0.
struct BlockScale {
  float step;
  float minimum;
};

/// Quantizes `scales.size()` blocks, writing their codes to `out` and their scales to `scales`. The
/// caller stores the scales in the blocks. A block with an input that is not finite gets a step
/// that is not finite.
void quantize(BlockId type, const float* in, std::byte* out, std::span<BlockScale> scales);

}  // namespace tenfold::kernels::simd
