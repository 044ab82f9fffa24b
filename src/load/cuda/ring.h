#pragma once

#include <condition_variable>
#include <cstddef>
#include <deque>
#include <functional>
#include <mutex>
#include <span>
#include <vector>

#include "load/cuda/staging.h"

namespace tenfold::cuda {

/// The pinned buffers of one transfer to a device, shared by its threads. Small copies share a
/// buffer and its event, and the ring grows only while the device is behind.
class Ring {
 public:
  /// Fills `bytes` with what belongs at `offset` of a destination.
  using Fill = std::function<void(std::size_t offset, std::span<std::byte> bytes)>;

  explicit Ring(const Queue& queue) : queue_(queue) {}

  /// Calls `fill` for each piece of `to`, which is device memory, and starts copying the piece
  /// there. `finish` and the destructor wait for the copies. Any thread may call it; each call
  /// holds one buffer, so at most `most_pinned` calls of `fill` run at once.
  void send(std::span<std::byte> to, const Fill& fill);

  /// Waits for all the copies, and throws if one failed. No call of `send` may be under way.
  void finish();

 private:
  struct Slot {
    explicit Slot(const Queue& queue) : staging(queue) {}

    Staging staging;
    /// How many bytes at the front of the buffer have been given to copies.
    std::size_t used = 0;
  };

  Slot& take(std::size_t size);
  void put_back(Slot& slot);

  const Queue& queue_;
  std::mutex mutex_;
  std::condition_variable returned_;
  std::deque<Slot> slots_;
  /// The slots that no thread holds and that may have room.
  std::vector<Slot*> open_;
  /// The sealed slots that no thread holds, oldest first.
  std::deque<Slot*> full_;
};

}  // namespace tenfold::cuda
