#include "io/column_cache.h"

#include <algorithm>
#include <mutex>
#include <utility>

namespace tenfold::io {

std::optional<Buffer> ColumnCache::get(const Band& band, std::uint64_t column_offset,
                                       const std::function<Buffer()>& read) {
  // Enough for threads that work on both sides of a band's edge, and for the columns of a matrix of
  // 64 MiB in any order.
  constexpr std::size_t most_bands = 5;
  const std::scoped_lock lock(mutex_);
  const std::uint64_t last = std::exchange(last_column_, column_offset).value_or(column_offset);
  if (const auto kept = std::ranges::find(entries_, band, &Entry::band); kept != entries_.end()) {
    entries_.splice(entries_.begin(), entries_, kept);
    return kept->bytes;
  }
  const std::uint64_t distance = std::max(last, column_offset) - std::min(last, column_offset);
  if (distance == 0 || distance > band.width) return std::nullopt;
  if (entries_.size() == most_bands) entries_.pop_back();
  entries_.push_front({band, read()});
  return entries_.front().bytes;
}

}  // namespace tenfold::io
