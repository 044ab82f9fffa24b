#pragma once

#include <cstddef>

#include "load/cuda/driver.h"

namespace tenfold::cuda {

/// The ordinal of the device that `memory` is on. Throws if it is on none.
int device_of(const void* memory);

/// Holds a reference to a device's primary context. Any thread may call its methods.
class Device {
 public:
  explicit Device(int ordinal);
  Device(const Device&) = delete;
  Device& operator=(const Device&) = delete;
  ~Device();

  int ordinal() const { return ordinal_; }
  Context context() const { return context_; }
  /// The longest step between the rows of one copy, in bytes.
  std::size_t max_pitch() const;

  /// Calls a driver function with this device's context current, and then restores the thread's
  /// previous context. Returns the driver's result.
  template <class... Parameters, class... Arguments>
  Result call(Result (*Driver::*function)(Parameters...), Arguments... arguments) const noexcept {
    if (const Result pushed = api_.ctx_push_current(context_); pushed != Result::success)
      return pushed;
    // In the default mode, a wait or an allocation here would spoil another thread's graph capture.
    CaptureMode mode = CaptureMode::relaxed;
    api_.thread_exchange_capture_mode(&mode);
    const Result result = (api_.*function)(arguments...);
    api_.thread_exchange_capture_mode(&mode);
    Context popped = nullptr;
    api_.ctx_pop_current(&popped);
    return result;
  }

 private:
  const Driver& api_ = driver();
  int ordinal_;
  int handle_ = 0;
  Context context_ = nullptr;
};

/// Where copies go: a device, and a stream of it that any thread may use.
struct Queue {
  /// Throws if the stream is capturing a graph, or is not of the device's primary context.
  Queue(int ordinal, Stream given);

  Device device;
  Stream stream;
};

}  // namespace tenfold::cuda
