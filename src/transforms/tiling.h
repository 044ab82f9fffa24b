/// Boxes that together make up an array.
#pragma once

#include <tenfold/byte_source.h>
#include <tenfold/shape.h>

#include <span>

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

}  // namespace tenfold::transforms
