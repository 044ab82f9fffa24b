#pragma once

#include <tenfold/buffer.h>

#include <cstdint>
#include <functional>
#include <list>
#include <map>
#include <memory>
#include <mutex>
#include <utility>

#include "core/fork.h"

namespace tenfold::io {

/// Keeps the decoded chunks of one file or model that have been only partly read. A chunk is
/// dropped once reads have taken as many bytes from it as it has in its dataset, so one pass
/// through a dataset leaves nothing behind. When the cache is full, the least recently used go
/// first. Thread-safe.
class ChunkCache {
 public:
  /// The dataset's number from `new_owner`, and the chunk's number in that dataset.
  using Key = std::pair<std::uint64_t, std::uint64_t>;

  /// Roughly the bytes of memory that an entry takes besides its chunk.
  static constexpr std::uint64_t overhead = 256;

  /// One read of part of a chunk.
  struct Use {
    Key key;
    /// The bytes that the entry counts against `capacity`: the decoded chunk plus `overhead`.
    std::uint64_t size;
    /// The bytes of the chunk that lie inside the dataset; an edge chunk has others beyond it.
    std::uint64_t useful;
    /// The bytes that this read takes from the chunk.
    std::uint64_t wanted;
    /// The most bytes that the cache may hold. It keeps the latest chunk whatever its size.
    std::uint64_t capacity;
  };

  /// Returns a new number, which sets one dataset's keys apart from the others'.
  std::uint64_t new_owner();

  /// Returns the whole chunk, calling `decode` if it is not cached. Of several threads that want
  /// one chunk, one decodes it and the others wait.
  Buffer get(const Use& use, const std::function<Buffer()>& decode);

 private:
  struct Slot {
    ForkSafeMutex mutex;
    Buffer bytes;
  };
  struct Entry {
    Key key;
    std::uint64_t size;
    /// The useful bytes that no read has taken yet.
    std::uint64_t unused;
    std::shared_ptr<Slot> slot;
  };

  std::shared_ptr<Slot> claim(const Use& use);
  void drop(std::list<Entry>::iterator entry);

  ForkSafeMutex mutex_{[this] { abandon(size_, entries_, by_key_); }};
  std::uint64_t owners_ = 0;
  std::uint64_t size_ = 0;
  /// The most recently used comes first.
  std::list<Entry> entries_;
  std::map<Key, std::list<Entry>::iterator> by_key_;
};

}  // namespace tenfold::io
