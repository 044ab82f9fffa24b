// Reads tensors into device memory with the same code that reads them into host memory. Each source
// is wrapped in `ToDevice`, whose reads fill a pinned buffer from a shared `Ring` and start a copy
// to the device. `io::read_all` then supplies the threads, checksums and progress, and reading
// overlaps with copying.
#include <tenfold/cuda.h>

#include <algorithm>
#include <cstring>
#include <vector>

#include "core/fail.h"
#include "io/read.h"
#include "io/source.h"
#include "load/cuda/ring.h"
#include "model/layout.h"
#include "model/ties.h"
#include "transforms/cast.h"
#include "transforms/spared.h"

namespace tenfold::cuda {
namespace {

/// A source whose reads write to device memory. The bytes are there only once the ring has
/// finished.
class ToDevice final : public io::Adapter {
 public:
  ToDevice(SourcePtr inner, Ring& ring) : Adapter(std::move(inner)), ring_(ring) {}

  std::optional<Buffer> view() const override { return std::nullopt; }

  Access access() const override {
    Access access = inner()->access();
    access.overlaps = false;  // Reads that wait for buffers may start in any order.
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
    ring_.send(out, [&](std::size_t at, std::span<std::byte> pinned) {
      if (pinned.size() == out.size()) return inner()->read(offset, pinned);
      // The source's blocks are larger than a buffer, and reading a part costs the whole.
      if (at == 0) block = io::fetch(*inner(), offset, out.size());
      std::memcpy(pinned.data(), block.data() + at, pinned.size());
    });
  }

  Ring& ring_;
};

const SourcePtr& source_of(const Tensor& tensor) {
  return fixed_width_part(tensor, "copy to a device").source;
}

/// Sources, and their places on one device.
class Transfer {
 public:
  void add(io::Input input, std::span<std::byte> out) {
    if (out.size() != input.source->size()) {
      fail(ErrorKind::invalid_argument, "the tensor has {} bytes, but its place has {}",
           input.source->size(), out.size());
    }
    if (out.empty()) return;
    const int device = device_of(out.data());
    if (!inputs_.empty() && device != device_) {
      fail(ErrorKind::invalid_argument,
           "its place is on device {}, and earlier ones are on device {}; load each device's "
           "tensors in a call of their own",
           device, device_);
    }
    device_ = device;
    inputs_.push_back(std::move(input));
    outputs_.push_back(out);
  }

  void run(Stream stream, const Execution& execution) const {
    if (inputs_.empty()) return;
    const Queue queue(device_, stream);
    Ring ring(queue);
    std::vector<io::Input> inputs = inputs_;
    for (io::Input& input : inputs) input.source = std::make_shared<ToDevice>(input.source, ring);
    io::read_all(inputs, outputs_, execution);
    ring.finish();
  }

 private:
  int device_ = 0;
  std::vector<io::Input> inputs_;
  std::vector<std::span<std::byte>> outputs_;
};

}  // namespace

void read_into(const Tensor& tensor, std::span<std::byte> out, Stream stream,
               const Execution& execution) {
  Transfer transfer;
  transfer.add({source_of(tensor)}, out);
  transfer.run(stream, execution);
}

void load(const Archive& archive, const Placement& place, Stream stream,
          const LoadOptions& options) {
  const std::span entries(archive.begin(), archive.size());
  // Nothing is placed unless all can be.
  for (const auto& entry : entries) in_tensor(entry.name, [&] { source_of(entry.tensor); });
  const auto ties = find_ties(archive, RecordedTies::verify);
  const auto spared = options.dtype ? transforms::spared_from_cast(archive, options.execution)
                                    : transforms::Names();
  Transfer transfer;
  for (std::size_t i = 0; i < entries.size(); ++i) {
    const std::string& name = entries[i].name;
    in_tensor(name, [&] {
      const auto dtype = spared.contains(name) ? std::nullopt : options.dtype;
      const Archive::Entry cast{name,
                                transforms::cast_floating(entries[i].tensor, dtype, options.cast)};
      const auto tied_to = ties[i].first != i ? std::optional(ties[i].first) : std::nullopt;
      const auto out = place(cast, tied_to);
      if (!tied_to || !out.empty()) transfer.add({source_of(cast.tensor), name}, out);
    });
  }
  transfer.run(stream, options.execution);
}

}  // namespace tenfold::cuda
