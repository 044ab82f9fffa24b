#pragma once

#include <tenfold/buffer.h>

#include <cstdint>
#include <functional>
#include <list>
#include <optional>
#include <vector>

#include "core/fork.h"

namespace tenfold::io {

/// A column of a matrix takes a few bytes from each row, which costs as much as reading its
/// neighbours too. So when one column is read after another, this keeps a band of the columns
/// around them. It holds the few bands that were used last. Thread-safe.
class ColumnCache {
 public:
  /// A band has at most this many bytes.
  static constexpr std::uint64_t largest_band = 16 << 20;

  /// The same `width` bytes of each row. The first row's are at `offset`, and the others follow
  /// from the lengths and strides of the axes that number the rows.
  struct Band {
    std::uint64_t offset = 0;
    std::uint64_t width = 0;
    std::vector<std::uint64_t> lengths{};
    std::vector<std::int64_t> strides{};

    bool operator==(const Band& other) const = default;
  };

  /// Returns the bytes of the band that has the column at `column_offset`. If they are not kept, it
  /// calls `read` for them if the column before was a neighbour, and otherwise returns nothing.
  std::optional<Buffer> get(const Band& band, std::uint64_t column_offset,
                            const std::function<Buffer()>& read);

 private:
  struct Entry {
    Band band;
    Buffer bytes;
  };

  ForkSafeMutex mutex_{[this] { abandon(entries_, last_column_); }};
  /// The most recently used comes first.
  std::list<Entry> entries_;
  std::optional<std::uint64_t> last_column_;
};

}  // namespace tenfold::io
