/// An array that is stored in pieces, read as if it were stored whole.
#pragma once

#include <tenfold/byte_source.h>
#include <tenfold/shape.h>
#include <tenfold/tensor.h>

#include <cstdint>
#include <vector>

#include "transforms/strided.h"
#include "transforms/tiling.h"

namespace tenfold::transforms {

/// Returns a source of the whole array in row-major order. The pieces must have passed
/// `check_tiling`, and none is read until it is needed. A lone piece's source is returned as it is.
SourcePtr assemble(Shape shape, std::uint64_t item_size, std::vector<Piece> pieces);

/// The tensor that these pieces make up, which hold their elements as a tensor does. Throws unless
/// they pass `check_tiling`.
Tensor join_pieces(const Shape& shape, DType dtype, std::vector<Piece> pieces);

/// If `strided` picks a box out of a source that `assemble` made, returns that box assembled from
/// only the pieces that it meets; otherwise null. `strided` must pick at least one element, and
/// none outside its base.
SourcePtr crop_assembly(const Strided& strided);

}  // namespace tenfold::transforms
