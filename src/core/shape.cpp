#include "core/shape.h"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>

#include "core/checked.h"

namespace tenfold {

std::string to_string(const Shape& shape) { return fmt::format("[{}]", fmt::join(shape, ", ")); }

std::uint64_t element_count(const Shape& shape) {
  std::int64_t count = 1;
  bool empty = false;
  for (const auto length : shape) {
    empty |= length == 0;
    if (length != 0 && __builtin_mul_overflow(count, length, &count)) {
      fail(ErrorKind::invalid_argument, "the shape {} has too many elements", to_string(shape));
    }
  }
  return empty ? 0 : static_cast<std::uint64_t>(count);
}

Strides row_major_strides(const Shape& shape, std::uint64_t item_size) {
  Strides strides(shape.size());
  for (std::size_t axis = shape.size(); axis-- > 0;) {
    strides[axis] = static_cast<std::int64_t>(item_size);
    item_size *= shape[axis];
  }
  return strides;
}

Strides column_major_strides(const Shape& shape, std::uint64_t item_size) {
  Strides strides = row_major_strides({shape.rbegin(), shape.rend()}, item_size);
  std::ranges::reverse(strides);
  return strides;
}

bool is_row_major(const Shape& shape, const Strides& strides, std::uint64_t item_size) {
  for (std::size_t axis = shape.size(); axis-- > 0;) {
    if (shape[axis] != 1 && static_cast<std::uint64_t>(strides[axis]) != item_size) return false;
    item_size *= shape[axis];
  }
  return true;
}

Reach reach_of(const Shape& shape, const Strides& strides, std::uint64_t item_size) {
  if (element_count(shape) == 0) return {};
  Reach reach{.high = static_cast<std::int64_t>(item_size)};
  for (std::size_t axis = 0; axis < shape.size(); ++axis) {
    const auto distance = checked_mul(strides[axis], static_cast<std::int64_t>(shape[axis] - 1));
    auto& end = distance < 0 ? reach.low : reach.high;
    end = checked_add(end, distance);
  }
  return reach;
}

}  // namespace tenfold
