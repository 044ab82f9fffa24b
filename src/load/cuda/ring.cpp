// Copies to a device run asynchronously from pinned memory, so a buffer cannot be refilled until
// its copies are done. A thread takes a slot, fills the next free part of its buffer, starts the
// copy and puts the slot back. A slot without room is sealed with an event and queued. When no open
// slot has room, the oldest sealed one is reused if its copies are done; if not, a slot is added,
// up to `most_pinned`, and beyond that the thread waits for the oldest.
#include "load/cuda/ring.h"

#include <algorithm>

#include "core/checked.h"

namespace tenfold::cuda {

void Ring::send(std::span<std::byte> to, const Fill& fill) {
  Slot& slot = take(std::min(to.size(), pinned_size));
  try {
    for (std::size_t offset = 0; offset < to.size(); offset += pinned_size) {
      const std::size_t size = std::min(pinned_size, to.size() - offset);
      if (!fits(slot.used, size, pinned_size)) {
        slot.staging.wait();
        slot.used = 0;
      }
      const auto bytes = slot.staging.bytes().subspan(slot.used, size);
      slot.used += align_up(size, 64);
      fill(offset, bytes);
      slot.staging.upload(bytes, address_of(to.data()) + offset);
    }
  } catch (...) {
    put_back(slot);
    throw;
  }
  put_back(slot);
}

void Ring::finish() {
  for (Slot& slot : slots_) slot.staging.wait();
}

/// Takes a slot with room for `size` bytes if there is one, or else the one that will be free
/// soonest.
Ring::Slot& Ring::take(std::size_t size) {
  std::unique_lock lock(mutex_);
  returned_.wait(lock,
                 [&] { return !open_.empty() || !full_.empty() || slots_.size() < most_pinned; });
  while (!open_.empty()) {
    Slot& slot = *open_.back();
    const bool has_room = fits(slot.used, size, pinned_size);
    if (!has_room) {
      slot.staging.seal();
      full_.push_back(&slot);
    }
    open_.pop_back();
    if (has_room) return slot;
  }
  if (slots_.size() < most_pinned && (full_.empty() || !full_.front()->staging.is_done()))
    return slots_.emplace_back(queue_);
  Slot& oldest = *full_.front();
  full_.pop_front();
  return oldest;
}

void Ring::put_back(Slot& slot) {
  const std::scoped_lock lock(mutex_);
  open_.push_back(&slot);
  returned_.notify_one();
}

}  // namespace tenfold::cuda
