// Parsing a header takes many short reads, and each request to a server costs a round trip. The
// cache holds disjoint ranges of files, ordered by file and offset. A miss enters its range before
// fetching it, outside the lock, so that other threads wait for those bytes instead of fetching
// them again. The ranges that were fetched first are dropped once `capacity` is exceeded.
#include "stores/http/cache.h"

#include <algorithm>
#include <cstring>

#include "io/job.h"
#include "io/memory.h"

namespace tenfold::http {
namespace {

constexpr std::uint64_t least_window = 16 << 10;
constexpr std::uint64_t most_window = 2 << 20;

}  // namespace

void Cache::add(File& file, Buffer head) {
  const std::scoped_lock lock(mutex_);
  file.id = ++files_;
  file.fetched = head.size();
  const auto extent =
      extents_.emplace(Key(file.id, 0), CachedRange{head.size(), head.size()}).first;
  keep(extent, std::move(head));
}

void Cache::read(File& file, std::uint64_t offset, std::span<std::byte> out, bool looks_ahead) {
  while (!out.empty()) {
    const Buffer bytes = find_or_fetch(file, offset, out.size(), looks_ahead);
    const std::size_t count = std::min(bytes.size(), out.size());
    std::memcpy(out.data(), bytes.data(), count);
    out = out.subspan(count);
    offset += count;
  }
}

Cache::CachedRanges::iterator Cache::before(const File& file, std::uint64_t offset) {
  const auto next = extents_.upper_bound({file.id, offset});
  return next != extents_.begin() && std::prev(next)->first.first == file.id ? std::prev(next)
                                                                             : extents_.end();
}

Buffer Cache::find_or_fetch(File& file, std::uint64_t offset, std::uint64_t wanted,
                            bool looks_ahead) {
  auto lock = mutex_.hold();
  auto last = extents_.end();
  const auto covers = [&] { return last != extents_.end() && offset < last->second.end; };
  io::Job::wait(arrived_, lock, [&] {
    last = before(file, offset);
    return !covers() || !last->second.bytes.empty();
  });
  if (covers())
    return last->second.bytes.slice(offset - last->first.second, last->second.end - offset);

  const bool continues = last != extents_.end() && offset - last->second.end <= least_window;
  const std::uint64_t run = continues ? last->second.run : 0;
  const std::uint64_t window = run > 2 * least_window
                                   ? std::clamp(file.fetched / 8, least_window, most_window)
                                   : least_window;
  const auto next = extents_.upper_bound({file.id, offset});
  const std::uint64_t limit =
      next != extents_.end() && next->first.first == file.id ? next->first.second : file.size;
  const std::uint64_t size = std::min(std::max(wanted, looks_ahead ? window : 0), limit - offset);
  const io::Block block = io::allocate(size);
  const auto extent =
      extents_.emplace_hint(next, Key(file.id, offset), CachedRange{offset + size, run + size});
  file.fetched += size;

  lock.unlock();
  try {
    file.fetch(offset, block.bytes());
  } catch (...) {
    lock.lock();
    extents_.erase(extent);
    arrived_.notify_all();
    throw;
  }
  lock.lock();
  keep(extent, block.buffer());
  arrived_.notify_all();
  return block.buffer();
}

void Cache::keep(CachedRanges::iterator extent, Buffer bytes) {
  held_ += bytes.size();
  extent->second.bytes = std::move(bytes);
  oldest_first_.push_back(extent->first);
  for (; held_ > capacity; oldest_first_.pop_front())
    held_ -= extents_.extract(oldest_first_.front()).mapped().bytes.size();
}

}  // namespace tenfold::http
