#include "load/cuda/staging.h"

namespace tenfold::cuda {

Staging::~Staging() {
  // Wait on the stream, since the event may be what failed. If this wait fails too, the device may
  // still touch the buffer, so the buffer is neither reused nor freed.
  if (state_ == State::idle ||
      queue_.device.call(&Driver::stream_synchronize, queue_.stream) == Result::success)
    return_pinned(queue_.device, pinned_);
}

void Staging::upload(std::span<const std::byte> from, Address to) {
  state_ = State::copying;
  check(queue_.device.call(&Driver::memcpy_htod_async, to, from.data(), from.size(), queue_.stream),
        "copy to the device");
}

void Staging::download(const Rows& from, std::byte* to) {
  state_ = State::copying;
  const Copy2D copy{.from = {.type = MemoryType::device, .device = from.first, .pitch = from.pitch},
                    .to = {.type = MemoryType::host, .host = to, .pitch = from.length},
                    .width = from.length,
                    .height = from.count};
  check(from.count == 1 ? queue_.device.call(&Driver::memcpy_dtoh_async, to, from.first,
                                             from.length, queue_.stream)
                        : queue_.device.call(&Driver::memcpy_2d_async, &copy, queue_.stream),
        "copy from the device");
}

void Staging::seal() {
  if (state_ != State::copying) return;
  check(queue_.device.call(&Driver::event_record, pinned_.event, queue_.stream), "record an event");
  state_ = State::sealed;
}

bool Staging::is_done() {
  seal();
  if (state_ == State::idle) return true;
  const Result result = queue_.device.call(&Driver::event_query, pinned_.event);
  if (result == Result::not_ready) return false;
  check(result, "finish a copy");
  state_ = State::idle;
  return true;
}

void Staging::wait() {
  seal();
  if (state_ == State::idle) return;
  check(queue_.device.call(&Driver::event_synchronize, pinned_.event), "finish a copy");
  state_ = State::idle;
}

}  // namespace tenfold::cuda
