#pragma once

#include <tenfold/byte_source.h>
#include <tenfold/shape.h>

#include <cstdint>

namespace tenfold::transforms {

/// Elements of whole bytes, placed in `base` by strides.
struct Strided {
  SourcePtr base;
  std::uint64_t offset = 0;  ///< Of the first element.
  Shape shape{};
  Strides strides{};
  std::uint64_t item_size = 1;
};

/// Returns a source of the elements in row-major order. Throws if one lies outside the base.
SourcePtr gather(Strided strided);

/// If `gather` made `source` from a non-contiguous view of this shape and item size, returns that
/// view, which lives as long as `source`; otherwise null.
const Strided* strided_under(const ByteSource& source, const Shape& shape, std::uint64_t item_size);

/// Returns the view that `strided_under` finds, or else `source` itself with row-major strides.
/// Slicing the result therefore never stacks one gather on another of the same shape.
Strided as_strided(const SourcePtr& source, const Shape& shape, std::uint64_t item_size);

}  // namespace tenfold::transforms
