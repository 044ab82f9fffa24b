#pragma once

#include <tenfold/shape.h>

#include <cstdint>

namespace tenfold {

/// Returns the product of the axis lengths. Throws if the lengths other than zero multiply to 2^63
/// or more, even if the shape has no elements.
std::uint64_t element_count(const Shape& shape);

/// Returns the byte strides of a contiguous array whose last axis varies fastest.
Strides row_major_strides(const Shape& shape, std::uint64_t item_size);
/// Returns the byte strides of a contiguous array whose first axis varies fastest.
Strides column_major_strides(const Shape& shape, std::uint64_t item_size);

/// Whether the strides visit consecutive elements in order. Axes of length 1 may have any stride.
bool is_row_major(const Shape& shape, const Strides& strides, std::uint64_t item_size);

/// The bytes that strided elements span, counted from the first element.
struct Reach {
  std::int64_t low = 0;   ///< Zero or negative.
  std::int64_t high = 0;  ///< One past the last byte.
};

/// Returns the bytes that the elements span, which is none for an empty shape. Throws on overflow.
Reach reach_of(const Shape& shape, const Strides& strides, std::uint64_t item_size);

}  // namespace tenfold
