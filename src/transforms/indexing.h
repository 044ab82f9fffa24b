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

/// Clips the slice to an axis of this length, by Python's rules. Throws if its step is zero.
Positions resolve(const Slice& slice, std::int64_t length);

/// Returns the elements that the indices pick; axes past the last index are kept whole. Throws if
/// there are too many indices, or an integer is out of range.
Strided pick(const Strided& whole, const std::vector<Index>& indices);

}  // namespace tenfold::transforms
