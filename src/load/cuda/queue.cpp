#include "load/cuda/queue.h"

#include "core/fail.h"

namespace tenfold::cuda {

int device_of(const void* memory) {
  int ordinal = -1;
  const Result result = driver().pointer_get_attribute(&ordinal, PointerAttribute::device_ordinal,
                                                       address_of(memory));
  if (result != Result::invalid_value) check(result, "find the device of the memory");
  // Pinned memory of the host has a device too.
  MemoryType type = MemoryType::host;
  if (result == Result::success)
    check(driver().pointer_get_attribute(&type, PointerAttribute::memory_type, address_of(memory)),
          "find the type of the memory");
  if (type != MemoryType::device || ordinal < 0)
    fail(ErrorKind::invalid_argument, "the address {} is not in the memory of a device", memory);
  return ordinal;
}

Device::Device(int ordinal) : ordinal_(ordinal) {
  check(api_.device_get(&handle_, ordinal), "find the device");
  check(api_.primary_ctx_retain(&context_, handle_), "open the device");
}

Device::~Device() {
  if (!is_forked()) api_.primary_ctx_release(handle_);
}

std::size_t Device::max_pitch() const {
  int pitch = 0;
  check(api_.device_get_attribute(&pitch, DeviceAttribute::max_pitch, handle_),
        "describe the device");
  return static_cast<std::size_t>(pitch);
}

Queue::Queue(int ordinal, Stream given) : device(ordinal), stream(given) {
  CaptureStatus status = CaptureStatus::none;
  check(device.call(&Driver::stream_is_capturing, stream, &status), "use the stream");
  if (status != CaptureStatus::none) {
    fail(ErrorKind::invalid_argument,
         "the stream is capturing a graph, which cannot hold reads of tensors; end the capture");
  }
  Context owner = nullptr;
  // For a green context's stream, only the newer call gives the primary context behind it.
  void* green_context = nullptr;
  check(driver().stream_get_ctx_v2 != nullptr
            ? device.call(&Driver::stream_get_ctx_v2, stream, &owner, &green_context)
            : device.call(&Driver::stream_get_ctx, stream, &owner),
        "use the stream");
  if (owner != device.context()) {
    fail(ErrorKind::invalid_argument,
         "the memory is on device {}, but the stream is not of that device's primary context",
         ordinal);
  }
  // The per-thread handle means a different stream on each thread, so workers cannot share it. Wait
  // for the caller's work on it, and use the legacy default stream instead.
  if (address_of(stream) == stream_per_thread) {
    check(device.call(&Driver::stream_synchronize, stream), "finish the stream's work");
    stream = nullptr;
  }
}

}  // namespace tenfold::cuda
