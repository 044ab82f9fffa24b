#include "load/cuda/pinned.h"

#include <map>
#include <mutex>
#include <optional>
#include <vector>

namespace tenfold::cuda {
namespace {

/// The idle buffers of each device.
class PinnedPool {
 public:
  std::optional<Pinned> take(int device) {
    const std::scoped_lock lock(mutex_);
    std::vector<Pinned>& idle = idle_[device];
    idle.reserve(most_pinned);  // So that `put` cannot fail.
    if (idle.empty()) return std::nullopt;
    const Pinned last = idle.back();
    idle.pop_back();
    return last;
  }

  bool put(int device, const Pinned& pinned) {
    const std::scoped_lock lock(mutex_);
    std::vector<Pinned>& idle = idle_[device];
    if (idle.size() == most_pinned) return false;
    idle.push_back(pinned);
    return true;
  }

 private:
  std::mutex mutex_;
  std::map<int, std::vector<Pinned>> idle_;
};

/// Never destroyed, since a thread may still be copying while the process exits.
PinnedPool& pool() {
  static auto* const kept = new PinnedPool;
  return *kept;
}

unsigned long long id_of(const Device& device, const void* memory) {
  unsigned long long id = 0;
  const Result result = device.call(&Driver::pointer_get_attribute, &id,
                                    PointerAttribute::buffer_id, address_of(memory));
  return result == Result::success ? id : 0;
}

}  // namespace

Pinned take_pinned(const Device& device) {
  // A reset of the device frees its buffers and events without telling us.
  while (const auto kept = pool().take(device.ordinal())) {
    if (id_of(device, kept->data) == kept->id) return *kept;
  }
  Event event = nullptr;
  check(device.call(&Driver::event_create, &event, event_blocking_sync | event_disable_timing),
        "make an event");
  void* memory = nullptr;
  const Result result = device.call(&Driver::mem_host_alloc, &memory, pinned_size, 0U);
  if (result != Result::success) device.call(&Driver::event_destroy, event);
  check(result, "allocate pinned memory");
  return {static_cast<std::byte*>(memory), event, id_of(device, memory)};
}

void return_pinned(const Device& device, const Pinned& pinned) noexcept {
  if (pinned.id != 0 && pool().put(device.ordinal(), pinned)) return;
  device.call(&Driver::event_destroy, pinned.event);
  device.call(&Driver::mem_free_host, pinned.data);
}

}  // namespace tenfold::cuda
