#include "transforms/indexing.h"

#include <algorithm>

#include "core/checked.h"
#include "core/shape.h"

namespace tenfold::transforms {

Positions resolve(const Slice& slice, std::int64_t length) {
  if (slice.step == 0) fail(ErrorKind::invalid_argument, "a slice's step cannot be zero");
  const bool forward = slice.step > 0;
  const std::int64_t low = forward ? 0 : -1;
  const std::int64_t high = forward ? length : length - 1;
  const auto clip = [&](std::optional<std::int64_t> bound, std::int64_t absent) {
    return bound ? std::clamp(*bound < 0 ? *bound + length : *bound, low, high) : absent;
  };
  const std::int64_t start = clip(slice.start, forward ? low : high);
  const std::int64_t stop = clip(slice.stop, forward ? high : low);
  const auto span =
      static_cast<std::uint64_t>(std::max<std::int64_t>(0, forward ? stop - start : start - stop));
  const auto step = static_cast<std::uint64_t>(slice.step);
  return {span == 0 ? 0 : start, ceil_div(span, forward ? step : 0 - step)};
}

Strided pick(const Strided& whole, const std::vector<Index>& indices) {
  if (indices.size() > whole.shape.size()) {
    fail(ErrorKind::invalid_argument, "{} indices are too many for the shape {}", indices.size(),
         to_string(whole.shape));
  }
  const bool empty = element_count(whole.shape) == 0;
  Strided part{.base = whole.base, .offset = whole.offset, .item_size = whole.item_size};
  for (std::size_t axis = 0; axis < whole.shape.size(); ++axis) {
    const auto length = static_cast<std::int64_t>(whole.shape[axis]);
    const std::int64_t stride = empty ? 0 : whole.strides[axis];
    const Index index = axis < indices.size() ? indices[axis] : Slice{};
    std::int64_t first = 0;
    if (const auto* slice = std::get_if<Slice>(&index)) {
      const Positions positions = resolve(*slice, length);
      first = positions.first;
      part.shape.push_back(positions.count);
      part.strides.push_back(positions.count > 1 ? stride * slice->step : stride);
    } else {
      first = std::get<std::int64_t>(index);
      if (first < -length || first >= length) {
        fail(ErrorKind::invalid_argument, "index {} is out of range for axis {}, of length {}",
             first, axis, length);
      }
      if (first < 0) first += length;
    }
    part.offset += static_cast<std::uint64_t>(first * stride);
  }
  return part;
}

}  // namespace tenfold::transforms
