#pragma once

#include <cstddef>
#include <span>

#include "load/cuda/pinned.h"
#include "load/cuda/queue.h"

namespace tenfold::cuda {

/// `count` runs of device memory, each of `length` bytes, that start `pitch` bytes apart.
struct Rows {
  Address first;
  std::size_t length;
  std::size_t count = 1;
  std::size_t pitch = 0;
};

/// A pinned buffer, and the copies that are under way between it and a device. The bytes of a copy
/// must be left alone until `wait`. For one thread at a time.
class Staging {
 public:
  explicit Staging(const Queue& queue) : queue_(queue), pinned_(take_pinned(queue.device)) {}
  Staging(const Staging&) = delete;
  Staging& operator=(const Staging&) = delete;
  /// Waits for any copies under way, and gives the buffer back.
  ~Staging();

  std::span<std::byte> bytes() const { return {pinned_.data, pinned_size}; }

  /// Starts a copy to the device. `from` must lie within `bytes()`.
  void upload(std::span<const std::byte> from, Address to);
  /// Starts a copy from the device to `to`, within `bytes()`. The rows arrive without gaps.
  void download(const Rows& from, std::byte* to);

  /// Marks the end of the copies in the stream, so that `wait` need not wait for later ones.
  void seal();
  /// Seals the copies, and returns whether they have finished, without waiting.
  bool is_done();
  /// Seals the copies and waits for them. Throws if one failed.
  void wait();

 private:
  enum class State : std::uint8_t { idle, copying, sealed };

  const Queue& queue_;
  Pinned pinned_;
  State state_ = State::idle;
};

}  // namespace tenfold::cuda
