#pragma once

#include <tenfold/buffer.h>

#include <condition_variable>
#include <cstddef>
#include <cstdint>
#include <deque>
#include <functional>
#include <map>
#include <mutex>
#include <span>
#include <utility>

namespace tenfold::http {

/// Turns short reads into fewer, longer ones, and keeps the latest. One serves all of a model's
/// files, so that its size does not grow with their number.
class Cache {
 public:
  static constexpr std::uint64_t capacity = 64 << 20;

  struct File {
    std::uint64_t id = 0;
    std::uint64_t size = 0;
    std::function<void(std::uint64_t offset, std::span<std::byte> out)> fetch{};
    /// Through the cache, so far.
    std::uint64_t fetched = 0;
  };

  /// Gives the file its id, and keeps its first bytes.
  void add(File& file, Buffer head);

  /// With `looks_ahead`, a miss fetches more: a little, or in a run of reads an eighth of what the
  /// file has given so far. That bounds what is fetched in vain.
  void read(File& file, std::uint64_t offset, std::span<std::byte> out, bool looks_ahead);

 private:
  using Key = std::pair<std::uint64_t, std::uint64_t>;
  struct CachedRange {
    std::uint64_t end = 0;
    /// The length of the run of extents that it ends.
    std::uint64_t run = 0;
    /// Empty while they are being fetched.
    Buffer bytes{};
  };
  using CachedRanges = std::map<Key, CachedRange>;

  /// The last that starts at or before `offset`, or the end.
  CachedRanges::iterator before(const File& file, std::uint64_t offset);
  /// The bytes from `offset` on: at least one.
  Buffer find_or_fetch(File& file, std::uint64_t offset, std::uint64_t wanted, bool looks_ahead);
  void keep(CachedRanges::iterator extent, Buffer bytes);

  std::mutex mutex_;
  std::condition_variable arrived_;
  CachedRanges extents_;
  std::deque<Key> oldest_first_;
  std::uint64_t held_ = 0;
  std::uint64_t files_ = 0;
};

}  // namespace tenfold::http
