#pragma once

#include <tenfold/shape.h>

#include <cstdint>

namespace tenfold {

/// Throws unless the product of the axes that are not empty is below 2^63.
std::uint64_t element_count(const Shape& shape);

Strides row_major_strides(const Shape& shape, std::uint64_t item_size);
Strides column_major_strides(const Shape& shape, std::uint64_t item_size);

/// Whether the strides visit consecutive elements in order. Axes of length 1 may have any stride.
bool is_row_major(const Shape& shape, const Strides& strides, std::uint64_t item_size);

/// The bytes that strided elements span, counted from the first element.
struct Reach {
  std::int64_t low = 0;   ///< Zero or negative.
  std::int64_t high = 0;  ///< One past the last byte.
};

/// Empty for a shape without elements. Throws on overflow.
Reach reach_of(const Shape& shape, const Strides& strides, std::uint64_t item_size);

}  // namespace tenfold
