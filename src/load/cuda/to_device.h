#pragma once

#include <tenfold/tensor.h>

#include <cstddef>
#include <memory>
#include <optional>
#include <span>

#include "load/cuda/ring.h"

namespace tenfold::cuda {

/// The way to one device, which the first place that it is given decides.
class Link {
 public:
  explicit Link(Stream stream) : stream_(stream) {}

  /// A source whose reads write to places that `accept` has seen. They fill a pinned buffer and
  /// start a copy, so the bytes are there only after `finish` or `wait_for_started`.
  SourcePtr to_device(SourcePtr source);

  /// Throws unless `out` has this size and is on the same device as the places before it.
  void accept(std::span<std::byte> out, std::uint64_t size);

  /// Waits for the copies that have been started, while other threads may start more.
  void wait_for_started() const;
  /// Waits for all the copies, and throws if one failed. No read may be under way.
  void finish();

 private:
  class ToDevice;

  Stream stream_;
  std::optional<Queue> queue_;
  std::optional<Ring> ring_;
};

/// The bytes of a tensor as a device holds them. Throws if it is not dense.
const SourcePtr& source_of(const Tensor& tensor);

}  // namespace tenfold::cuda
