/// Looking rows up, as an engine does in an embedding for each token.
#pragma once

#include <tenfold/dtype.h>
#include <tenfold/export.h>
#include <tenfold/tensor.h>

#include <cstddef>
#include <cstdint>
#include <memory>
#include <optional>
#include <span>

namespace tenfold {

/// Reads a tensor's rows, which are its slices along the first axis. Any thread may use it.
///
/// If the tensor is dense or of ggml's blocks, and its file can be mapped, a read allocates nothing
/// and makes no system call. As with any view, the file must then not be rewritten.
class TENFOLD_API RowReader {
 public:
  /// Without `dtype`, rows are the stored bytes. With one, they are dequantized and rounded to it.
  explicit RowReader(const Tensor& tensor, std::optional<DType> dtype = {});

  std::uint64_t rows() const;
  /// What one row takes in `out`.
  std::size_t row_bytes() const;

  /// `out` holds exactly one row.
  void read(std::uint64_t row, std::span<std::byte> out) const;
  /// `out` holds exactly these rows, in this order.
  void gather(std::span<const std::uint64_t> rows, std::span<std::byte> out) const;

 private:
  class State;

  std::shared_ptr<const State> state_;
};

}  // namespace tenfold
