/// Page-locked buffers. Locking takes longer than filling, so a few are kept between calls.
#pragma once

#include <cstddef>

#include "load/cuda/queue.h"

namespace tenfold::cuda {

constexpr std::size_t pinned_size = 4 << 20;
/// How many buffers one transfer may hold, and how many are kept for each device.
constexpr std::size_t most_pinned = 16;

/// `pinned_size` bytes, and an event of the same context.
struct Pinned {
  std::byte* data = nullptr;
  Event event = nullptr;
  /// What the driver calls the allocation, which no later one is called; 0 if it would not say.
  unsigned long long id = 0;
};

Pinned take_pinned(const Device& device);

/// No copy may be using it.
void return_pinned(const Device& device, const Pinned& pinned) noexcept;

}  // namespace tenfold::cuda
