/// Page-locked buffers. Locking takes longer than filling, so a few are kept between calls.
#pragma once

#include <cstddef>

#include "load/cuda/queue.h"

namespace tenfold::cuda {

/// The size of every pinned buffer, in bytes.
constexpr std::size_t pinned_size = 2 << 20;
/// How many buffers one transfer may hold, and how many are kept for each device. A reader holds
/// one while it fills it, and it takes about sixteen readers to fill a link. The rest are in
/// flight.
constexpr std::size_t most_pinned = 32;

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
