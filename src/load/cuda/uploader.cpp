#include <tenfold/cuda.h>

#include "core/fail.h"
#include "load/cuda/to_device.h"
#include "load/window.h"
#include "transforms/cast.h"
#include "transforms/spared.h"

namespace tenfold::cuda {

class Uploader::State {
 public:
  State(const Archive& archive, Placement place, Stream stream, const LoadOptions& options,
        std::uint64_t read_ahead)
      : entries_(archive.begin(), archive.end()),
        place_(std::move(place)),
        link_(stream),
        window_(plan(archive, options), read_ahead, options.execution) {}

  std::optional<std::size_t> next() {
    if (window_.is_at_end()) return std::nullopt;
    const std::size_t position = window_.position();
    const std::size_t read = window_.advance([this](std::size_t i) { return place(entries_[i]); });
    // One wait covers every tensor that has been read by now.
    if (position >= arrived_) {
      link_.wait_for_started();
      arrived_ = read;
    }
    return position;
  }

 private:
  std::vector<loading::Window::Tensor> plan(const Archive& archive, const LoadOptions& options) {
    const auto spared = options.dtype ? transforms::spared_from_cast(archive, options.execution)
                                      : transforms::Names();
    std::vector<loading::Window::Tensor> tensors;
    for (Archive::Entry& entry : entries_) {
      try {
        in_tensor(entry.name, [&] {
          if (!spared.contains(entry.name))
            entry.tensor = transforms::cast_floating(entry.tensor, options.dtype, options.cast);
          const SourcePtr& source = source_of(entry.tensor);
          tensors.push_back({{link_.to_device(source), entry.name}, source->size()});
        });
      } catch (const Error&) {
        tensors.push_back({.fault = std::current_exception()});
      }
    }
    return tensors;
  }

  std::span<std::byte> place(const Archive::Entry& entry) {
    return in_tensor(entry.name, [&] {
      const auto out = place_(entry, std::nullopt);
      link_.accept(out, entry.tensor.nbytes());
      return out;
    });
  }

  std::vector<Archive::Entry> entries_;
  Placement place_;
  Link link_;
  /// How many of the first tensors are on the device.
  std::size_t arrived_ = 0;
  /// Last, so that its reads stop before the link waits for their copies.
  loading::Window window_;
};

Uploader::Uploader(const Archive& archive, Placement place, Stream stream,
                   const LoadOptions& options, std::uint64_t read_ahead)
    : state_(std::make_unique<State>(archive, std::move(place), stream, options, read_ahead)) {}
Uploader::Uploader(Uploader&& other) noexcept = default;

Uploader& Uploader::operator=(Uploader&& other) noexcept = default;

Uploader::~Uploader() {
  if (is_forked()) abandon(state_);  // Its buffers are the parent's.
}

std::optional<std::size_t> Uploader::next() {
  if (is_forked()) driver();  // It throws, and says why.
  auto state = std::move(state_);
  const auto position = state ? state->next() : std::nullopt;
  if (position) state_ = std::move(state);
  return position;
}

}  // namespace tenfold::cuda
