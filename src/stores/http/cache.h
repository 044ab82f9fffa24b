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

#include "core/fork.h"

namespace tenfold::http {

/// Turns short reads into fewer, longer requests, and keeps the bytes fetched last. One cache
/// serves all of a model's files, so memory does not grow with their number. Any thread may call
/// it.
class Cache {
 public:
  /// The most bytes that are kept, over all files.
  static constexpr std::uint64_t capacity = 64 << 20;

  /// What the cache knows of one file. The owner sets `size` and `fetch`, and then calls `add`.
  struct File {
    std::uint64_t id = 0;
    std::uint64_t size = 0;
    /// Fills `out` from the server. It may be called on many threads at once.
    std::function<void(std::uint64_t offset, std::span<std::byte> out)> fetch{};
    /// How many bytes of the file the cache has fetched so far.
    std::uint64_t fetched = 0;
  };

  /// Gives the file its id, and keeps its first bytes.
  void add(File& file, Buffer head);

  /// Fills `out`, fetching the bytes that are not cached. With `looks_ahead`, a miss fetches at
  /// least 16 KiB where it can. In a run of consecutive reads that grows to an eighth of
  /// `file.fetched`, up to 2 MiB, which bounds the bytes fetched in vain.
  void read(File& file, std::uint64_t offset, std::span<std::byte> out, bool looks_ahead);

 private:
  /// A file's id, and the offset where a range starts.
  using Key = std::pair<std::uint64_t, std::uint64_t>;
  struct CachedRange {
    std::uint64_t end = 0;
    /// The bytes in this range and in the nearly consecutive ranges that led up to it.
    std::uint64_t run = 0;
    /// Empty while the range is being fetched.
    Buffer bytes{};
  };
  using CachedRanges = std::map<Key, CachedRange>;

  /// Returns the file's last range that starts at or before `offset`, or `extents_.end()`.
  CachedRanges::iterator before(const File& file, std::uint64_t offset);
  /// Returns one or more bytes of the file from `offset` on, fetching them on a miss.
  Buffer find_or_fetch(File& file, std::uint64_t offset, std::uint64_t wanted, bool looks_ahead);
  /// Stores a range's bytes, and drops the oldest ranges while the cache is over its capacity.
  void keep(CachedRanges::iterator extent, Buffer bytes);

  ForkSafeMutex mutex_{[this] { abandon(arrived_, extents_, oldest_first_, held_); }};
  std::condition_variable arrived_;
  CachedRanges extents_;
  std::deque<Key> oldest_first_;
  std::uint64_t held_ = 0;
  std::uint64_t files_ = 0;
};

}  // namespace tenfold::http
