#include "load/cuda/to_device.h"

#include <algorithm>
#include <cstring>

#include "core/fail.h"
#include "io/read.h"
#include "io/source.h"
#include "model/layout.h"

namespace tenfold::cuda {

class Link::ToDevice final : public io::Adapter {
 public:
  ToDevice(SourcePtr inner, Link& link) : Adapter(std::move(inner)), link_(link) {}

  std::optional<Buffer> view() const override { return std::nullopt; }

  Access access() const override {
    Access access = inner()->access();
    access.overlaps = false;  // Reads that wait for buffers may start in any order.
    // Each copy costs several calls of the driver, so it should fill a buffer.
    if (access.granularity < 64 << 10) access.granularity = pinned_size;
    return access;
  }

 private:
  void do_read(std::uint64_t offset, std::span<std::byte> out) const override {
    const std::size_t step = std::max<std::size_t>(pinned_size, io::chunk_size(*inner()));
    for (std::size_t done = 0; done < out.size(); done += step) {
      if (done != 0) io::Job::poll();
      send(offset + done, out.subspan(done, std::min(step, out.size() - done)));
    }
  }

  void send(std::uint64_t offset, std::span<std::byte> out) const {
    Buffer block;
    // NOLINTNEXTLINE(bugprone-unchecked-optional-access): `accept` has made it.
    link_.ring_->send(out, [&](std::size_t at, std::span<std::byte> pinned) {
      if (pinned.size() == out.size()) return inner()->read(offset, pinned);
      // The source's blocks are larger than a buffer, and reading a part costs the whole.
      if (at == 0) block = io::fetch(*inner(), offset, out.size());
      std::memcpy(pinned.data(), block.data() + at, pinned.size());
    });
  }

  Link& link_;
};

SourcePtr Link::to_device(SourcePtr source) {
  return std::make_shared<ToDevice>(std::move(source), *this);
}

void Link::accept(std::span<std::byte> out, std::uint64_t size) {
  if (out.size() != size) {
    fail(ErrorKind::invalid_argument, "the tensor has {} bytes, but its place has {}", size,
         out.size());
  }
  if (out.empty()) return;
  const int device = device_of(out.data());
  if (!queue_) {
    ring_.emplace(queue_.emplace(device, stream_));
  } else if (device != queue_->device.ordinal()) {
    fail(ErrorKind::invalid_argument,
         "its place is on device {}, and earlier ones are on device {}; load each device's "
         "tensors in a call of their own",
         device, queue_->device.ordinal());
  }
}

void Link::wait_for_started() const {
  if (!queue_) return;
  const Device& device = queue_->device;
  Event event = nullptr;
  check(device.call(&Driver::event_create, &event, event_disable_timing), "make an event");
  Result result = device.call(&Driver::event_record, event, queue_->stream);
  if (result == Result::success) result = device.call(&Driver::event_synchronize, event);
  device.call(&Driver::event_destroy, event);
  check(result, "finish a copy");
}

void Link::finish() {
  if (ring_) ring_->finish();
}

const SourcePtr& source_of(const Tensor& tensor) {
  return fixed_width_part(tensor, "copy to a device").source;
}

}  // namespace tenfold::cuda
