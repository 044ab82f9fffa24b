/// NumPy's basic indexing, worked out on strides.
#pragma once

#include <tenfold/shape.h>

#include <cstdint>
#include <vector>

#include "transforms/strided.h"

namespace tenfold::transforms {

/// The positions that a slice picks on one axis.
struct Positions {
  std::int64_t first;
  std::uint64_t count;
};

/// Clips the slice to an axis of this length.
Positions resolve(const Slice& slice, std::int64_t length);

/// The elements that the indices pick. Axes past the last index are kept whole.
Strided pick(const Strided& whole, const std::vector<Index>& indices);

}  // namespace tenfold::transforms
