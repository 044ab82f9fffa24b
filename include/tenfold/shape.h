#pragma once

#include <tenfold/export.h>

#include <cstdint>
#include <optional>
#include <string>
#include <variant>
#include <vector>

namespace tenfold {

/// Axis lengths, slowest first. A scalar has none.
using Shape = std::vector<std::uint64_t>;

/// The distance in bytes between neighbours on each axis; may be zero or negative.
using Strides = std::vector<std::int64_t>;

/// Python's `start:stop:step`: negative bounds count from the end, and bounds past it are clipped.
struct Slice {
  std::optional<std::int64_t> start{};
  std::optional<std::int64_t> stop{};
  std::int64_t step = 1;
};

/// What to keep of one axis. A number picks one position and drops the axis.
using Index = std::variant<std::int64_t, Slice>;

/// As in "[2, 3]".
TENFOLD_API std::string to_string(const Shape& shape);

}  // namespace tenfold
