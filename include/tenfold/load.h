#pragma once

#include <tenfold/archive.h>
#include <tenfold/dtype.h>
#include <tenfold/execution.h>
#include <tenfold/export.h>
#include <tenfold/shape.h>
#include <tenfold/tensor.h>

#include <cstddef>
#include <cstdint>
#include <memory>
#include <optional>
#include <span>
#include <string_view>
#include <vector>

struct DLManagedTensor;

namespace tenfold {

/// A dense tensor's values in memory, as array libraries want them: aligned, little-endian, and
/// with a whole byte for each element of a type under eight bits.
struct Array {
  DType dtype = DType::uint8;
  Shape shape{};
  Strides strides{};  ///< Never negative.
  /// The first element, and a share in the memory.
  std::shared_ptr<std::byte> data{};
  /// The bytes from the first element to the end of the last.
  std::size_t extent = 0;
  bool writable = false;
  /// The position of an earlier array of the same load whose memory this one is.
  std::optional<std::size_t> tied_to{};
};

enum class Memory : std::uint8_t {
  /// The stored bytes, read-only, where they can serve as they are; otherwise a copy.
  shared,
  /// Writable: a copy-on-write mapping where the file allows, otherwise a copy. An edit reaches
  /// neither the file nor another load. A program that rewrites the file in place changes it.
  private_,
  /// A writable, row-major copy that does not depend on the file. Stored checksums are checked.
  owned,
};

struct LoadOptions {
  Memory memory = Memory::owned;
  /// Casts real floating tensors, and no others.
  std::optional<DType> dtype{};
  Casting cast = Casting::round;
  Execution execution{};
};

/// What `LoadOptions::dtype` does to one tensor, of any layout: a lazy cast if it holds real floats
/// and is not quantized, and otherwise nothing.
TENFOLD_API Tensor cast_floats(const Tensor& tensor, DType dtype, Casting cast = Casting::round);

TENFOLD_API Array load(const Tensor& tensor, const LoadOptions& options = {});

/// One array for each tensor, in order, copied in parallel. Tied tensors get the same memory.
/// Tensors that are merely equal get their own.
TENFOLD_API std::vector<Array> load(const Archive& archive, const LoadOptions& options = {});

/// A tensor of dense elements or of ggml's blocks, and exactly `nbytes()` of the caller's memory.
struct Destination {
  Tensor tensor;
  std::span<std::byte> out;
  /// For errors; may be empty.
  std::string_view name{};
};

/// Reads all the tensors together, in parallel. Stored checksums are checked.
TENFOLD_API void read_into(std::span<const Destination> destinations,
                           const Execution& execution = {});

/// Hands a writable array to another library. The receiver calls its deleter once.
TENFOLD_API DLManagedTensor* to_dlpack(const Array& array);

}  // namespace tenfold
