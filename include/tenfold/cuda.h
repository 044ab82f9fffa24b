/// Tensors to and from the memory of NVIDIA GPUs, through a few pinned buffers.
///
/// No CUDA toolkit is needed: the driver is opened at first use, and if there is none, these throw
/// `ErrorKind::unsupported`. Memory and streams must be those of a device's primary context, as
/// the CUDA runtime's are. The thread's current context is left as it was.
#pragma once

#include <tenfold/archive.h>
#include <tenfold/buffer.h>
#include <tenfold/dtype.h>
#include <tenfold/execution.h>
#include <tenfold/export.h>
#include <tenfold/load.h>
#include <tenfold/shape.h>
#include <tenfold/tensor.h>

#include <cstddef>
#include <cstdint>
#include <functional>
#include <memory>
#include <optional>
#include <span>

struct CUstream_st;

namespace tenfold::cuda {

/// The same type as `cudaStream_t` and `CUstream`. Null is the legacy default stream.
using Stream = CUstream_st*;

/// As `Tensor::read_into`, with `out` in device memory. The copies follow the work that is on
/// `stream` already. When this returns or throws, none of them is still under way.
TENFOLD_API void read_into(const Tensor& tensor, std::span<std::byte> out, Stream stream = nullptr,
                           const Execution& execution = {});

/// Gives device memory of exactly `entry.tensor.nbytes()`. If the tensor is tied to the one at an
/// earlier position, `tied_to` says which, and an empty span may be given to have it read once.
using Placement = std::function<std::span<std::byte>(const Archive::Entry& entry,
                                                     std::optional<std::size_t> tied_to)>;

/// Reads all the tensors together, as `read_into` does, to places on one device. `place` is first
/// called for each, in order and on this thread, with the tensor cast as the options say. Ties are
/// those of `tenfold::load`, and `options.memory` plays no part.
TENFOLD_API void load(const Archive& archive, const Placement& place, Stream stream = nullptr,
                      const LoadOptions& options = {});

/// `ArrayStream` for a device: reads and copies go on across tensors while the caller works.
class TENFOLD_API Uploader {
 public:
  /// Besides the tensor that it gave last, it has places for at most `read_ahead` bytes. `place` is
  /// as for `load`, but is called during `next` and is told of no ties. A place must stay allocated
  /// until its tensor has been given, or this is destroyed.
  Uploader(const Archive& archive, Placement place, Stream stream = nullptr,
           const LoadOptions& options = {}, std::uint64_t read_ahead = 512 << 20);
  Uploader(Uploader&& other) noexcept;
  Uploader& operator=(Uploader&& other) noexcept;
  /// Stops the reads, and waits for the copies that are under way.
  ~Uploader();

  /// Waits until the next tensor is on the device, and returns its position in the archive; nothing
  /// after the last. A tensor's fault is thrown in its turn, and ends the uploads.
  std::optional<std::size_t> next();

 private:
  class State;

  std::unique_ptr<State> state_;
};

/// A dense tensor over device memory, which starts with its first element. Without `strides`,
/// `data` holds exactly its bytes, packed as `read_into` gives them.
/// Each read of the tensor follows the work that is on `stream` by then, so the stream must outlive
/// it; for `cudaStreamPerThread`, that is the work that is on it now.
TENFOLD_API Tensor make_tensor(DType dtype, Shape shape, Buffer data, const Strides& strides = {},
                               Stream stream = nullptr);

}  // namespace tenfold::cuda
