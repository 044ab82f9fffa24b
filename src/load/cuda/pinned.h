/// Page-locked buffers. Locking takes longer than filling, so a few are kept between calls.
#pragma once

#include <cstddef>

#include "load/cuda/queue.h"

namespace tenfold::cuda {

/// The size of every pinned buffer, in bytes.
constexpr std::size_t pinned_size = 4 << 20;
/// How many buffers one transfer may hold, and how many are kept for each device.
constexpr std::size_t most_pinned = 16;

/// A buffer of `pinned_size` bytes, and an event for waiting on its copies.
struct Pinned {
  std::byte* data = nullptr;
  Event event = nullptr;
  /// The driver's unique id for the allocation, or 0 if it gave none. It shows whether a device
  /// reset has freed a kept buffer.
  unsigned long long id = 0;
};

/// Returns one of the device's idle buffers, or allocates a new one. Any thread may call it.
Pinned take_pinned(const Device& device);

/// Keeps the buffer for reuse, or frees it if enough are kept. No copy may be using it. Any thread
/// may call it.
void return_pinned(const Device& device, const Pinned& pinned) noexcept;

}  // namespace tenfold::cuda
