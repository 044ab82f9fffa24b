/// Boxes that together make up an array.
#pragma once

#include <tenfold/byte_source.h>
#include <tenfold/shape.h>

#include <optional>
#include <span>

#include "transforms/strided.h"

namespace tenfold::transforms {

/// A box of an array's elements, which `source` holds in row-major order.
struct Piece {
  /// The coordinates in the array of the box's first element.
  Shape start;
  Shape shape;
  SourcePtr source{};
};

/// Throws unless no piece is empty, and each element of the array is in exactly one.
void check_tiling(const Shape& shape, std::span<const Piece> pieces);

/// The box that the strides pick out of a row-major array, if they take single steps along some of
/// its axes, in order. It has no source.
std::optional<Piece> box_of(const Strided& strided, const Shape& shape, std::uint64_t item_size);

}  // namespace tenfold::transforms
