#pragma once

#include <cstddef>
#include <cstdint>
#include <vector>

namespace tenfold::kernels {

/// One axis of a strided copy. Strides are in bytes.
struct Axis {
  std::uint64_t length;
  std::int64_t in_stride;
  std::int64_t out_stride;
};

/// Copies a box of elements of any size. There is at least one axis, and along the last the
/// output is contiguous.
void gather(const std::byte* in, std::byte* out, std::vector<Axis> axes, std::size_t item_size);

}  // namespace tenfold::kernels
