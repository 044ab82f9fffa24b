// Presents device memory as a `ByteSource`, so that a tensor on a GPU is saved like any other. A
// read copies from the device into a pinned buffer, waits, and copies on to the caller's memory.
// Requests of one length at even spacing, as a strided tensor makes, become a single 2D copy.
#include <tenfold/cuda.h>

#include <algorithm>
#include <array>
#include <condition_variable>
#include <cstring>
#include <mutex>
#include <vector>

#include "core/dtype.h"
#include "core/fail.h"
#include "io/source.h"
#include "load/cuda/staging.h"
#include "transforms/strided.h"

namespace tenfold::cuda {
namespace {

/// Waits until fewer than `most_pinned` reads are under way, and counts this one until the result
/// is destroyed. That bounds the pinned buffers in use, whatever the number of threads.
auto take_turn() {
  struct Turns {
    std::mutex mutex;
    std::condition_variable freed;
    std::size_t taken = 0;
  };
  static Turns turns;
  const auto give_back = [](Turns* held) {
    const std::scoped_lock lock(held->mutex);
    --held->taken;
    held->freed.notify_one();
  };
  std::unique_lock lock(turns.mutex);
  turns.freed.wait(lock, [] { return turns.taken < most_pinned; });
  ++turns.taken;
  return std::unique_ptr<Turns, decltype(give_back)>(&turns);
}

/// Each read waits for its own copies. Writers read ahead on several threads, and so overlap them.
class DeviceMemory final : public ByteSource {
 public:
  DeviceMemory(Buffer data, Stream stream)
      : data_(std::move(data)),
        queue_(device_of(data_.data()), stream),
        max_pitch_(queue_.device.max_pitch()) {}

  std::uint64_t size() const override { return data_.size(); }

  Identity identity() const override {
    // All devices share one address space. A dummy origin tells it apart from host memory.
    static const SourcePtr devices = make_source({});
    return {.origin = devices.get(), .offset = address_of(data_.data())};
  }

 private:
  void do_read(std::uint64_t offset, std::span<std::byte> out) const override {
    do_read_batch(std::array{Request{offset, out}});
  }

  void do_read_batch(std::span<const Request> requests) const override {
    driver();  // A forked child must fail before it waits for a lock of its parent's.
    const auto turn = take_turn();
    Staging staging(queue_);
    std::vector<Request> pieces;
    std::size_t used = 0;
    for (auto [offset, out] : requests) {
      while (!out.empty()) {
        const std::size_t size = std::min(out.size(), pinned_size - used);
        pieces.push_back({offset, out.first(size)});
        offset += size;
        out = out.subspan(size);
        used = (used + size) % pinned_size;
        if (used == 0) fetch(std::exchange(pieces, {}), staging);
      }
    }
    fetch(pieces, staging);
  }

  /// Fills the pieces through the staging buffer, which must have room for all of them together.
  void fetch(std::span<const Request> pieces, Staging& staging) const {
    std::byte* to = staging.bytes().data();
    for (auto rest = pieces; !rest.empty();) {
      const Rows rows = leading_rows(rest);
      staging.download(rows, to);
      to += rows.count * rows.length;
      rest = rest.subspan(rows.count);
    }
    staging.wait();
    const std::byte* from = staging.bytes().data();
    for (const Request& piece : pieces) {
      std::memcpy(piece.out.data(), from, piece.out.size());
      from += piece.out.size();
    }
  }

  /// As many of the first pieces as one copy can take. A strided tensor asks for thousands.
  Rows leading_rows(std::span<const Request> pieces) const {
    Rows rows{address_of(data_.data()) + pieces[0].offset, pieces[0].out.size()};
    if (pieces.size() == 1 || pieces[1].offset < pieces[0].offset + rows.length) return rows;
    rows.pitch = pieces[1].offset - pieces[0].offset;
    while (rows.pitch <= max_pitch_ && rows.count < pieces.size() &&
           pieces[rows.count].out.size() == rows.length &&
           pieces[rows.count].offset == pieces[rows.count - 1].offset + rows.pitch)
      ++rows.count;
    return rows;
  }

  Buffer data_;
  Queue queue_;
  std::size_t max_pitch_;
};

}  // namespace

Tensor make_tensor(DType dtype, Shape shape, Buffer data, const Strides& strides, Stream stream) {
  if (!is_numeric(dtype))
    fail(ErrorKind::invalid_argument, "a device cannot hold a tensor of {}", to_string(dtype));
  if (is_packed(dtype) && !strides.empty()) {
    fail(ErrorKind::invalid_argument,
         "elements of {} have no strides; make a tensor of uint8, and reinterpret it",
         to_string(dtype));
  }
  SourcePtr source =
      data.empty() ? make_source({}) : std::make_shared<DeviceMemory>(std::move(data), stream);
  if (!strides.empty())
    source = transforms::gather({std::move(source), 0, shape, strides, item_size(dtype)});
  return {std::move(shape), Part{.dtype = dtype, .source = std::move(source)}};
}

}  // namespace tenfold::cuda
