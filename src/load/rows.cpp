// A row of a mapped tensor goes straight from the mapping through a kernel. Every other row, and
// any that a kernel refuses, is read from the lazy tensor, which has the same values and words the
// errors.
#include <tenfold/rows.h>

#include <algorithm>
#include <array>
#include <cstring>
#include <vector>

#include "core/checked.h"
#include "core/dtype.h"
#include "io/memory.h"
#include "kernels/blocks.h"
#include "kernels/cast.h"
#include "layouts/ggml.h"
#include "load/arrays.h"
#include "model/layout.h"

namespace tenfold {

class RowReader::State {
 public:
  State(const Tensor& tensor, std::optional<DType> dtype)
      : blocks_(ggml_type_of(tensor)), from_(tensor.dtype()), to_(dtype) {
    if (tensor.shape().empty()) fail(ErrorKind::invalid_argument, "a scalar has no rows");
    rows_ = tensor.shape()[0];
    values_ = loading::stored_bytes(!dtype                 ? tensor
                                    : is_quantized(tensor) ? tensor.dequantize(*dtype)
                                                           : tensor.astype(*dtype, Casting::round));
    if (rows_ == 0) return;
    const std::uint64_t elements = tensor.size() / rows_;
    const bool has_whole_blocks = blocks_ == nullptr || elements % blocks_->elements == 0;
    const bool is_raw_blocks = blocks_ != nullptr && !dtype;
    if (is_raw_blocks ? !has_whole_blocks : bits_in_last_byte(dtype.value_or(from_), elements) != 0)
      fail(ErrorKind::unsupported, "its rows do not fill whole bytes or blocks; ask for a dtype");
    row_bytes_ = values_->size() / rows_;

    if (blocks_ == nullptr && dtype == from_) to_.reset();
    const bool is_plain =
        blocks_ != nullptr ? has_whole_blocks : is_dense(tensor) && !is_packed(from_);
    if (is_plain && (!to_ || !is_packed(*to_))) mapping_ = tensor.parts()[0].source->view();
    if (mapping_) stored_row_bytes_ = mapping_->size() / rows_;
  }

  std::uint64_t rows() const { return rows_; }
  std::size_t row_bytes() const { return row_bytes_; }

  void gather(std::span<const std::uint64_t> rows, std::span<std::byte> out) const {
    if (out.size() != checked_mul(row_bytes_, rows.size())) {
      fail(ErrorKind::invalid_argument, "the rows have {} bytes, but there is room for {}",
           row_bytes_ * rows.size(), out.size());
    }
    std::vector<ByteSource::Request> rest;
    for (std::size_t i = 0; i < rows.size(); ++i) {
      if (rows[i] >= rows_)
        fail(ErrorKind::invalid_argument, "there is no row {} among its {}", rows[i], rows_);
      const auto row = out.subspan(i * row_bytes_, row_bytes_);
      if (!row.empty() && !read_mapped(rows[i], row)) rest.push_back({rows[i] * row_bytes_, row});
    }
    if (!rest.empty()) values_->read(rest);
  }

 private:
  bool read_mapped(std::uint64_t row, std::span<std::byte> out) const {
    if (!mapping_) return false;
    const auto in = mapping_->bytes().subspan(row * stored_row_bytes_, stored_row_bytes_);
    if (!to_) {
      std::memcpy(out.data(), in.data(), out.size());
      return true;
    }
    return blocks_ != nullptr ? decode(in, *to_, out)
                              : !kernels::cast(from_, in, *to_, out, Casting::round);
  }

  bool decode(std::span<const std::byte> in, DType to, std::span<std::byte> out) const {
    if (to == DType::float32 && io::is_aligned(out.data(), alignof(float))) {
      kernels::dequantize(*blocks_, in, reinterpret_cast<float*>(out.data()));
      return true;
    }
    std::array<float, 4096> tile;  // NOLINT(*-member-init): it is written before it is read.
    while (!in.empty()) {
      const std::size_t blocks =
          std::min(in.size() / blocks_->bytes, tile.size() / blocks_->elements);
      const auto values = std::span(tile).first(blocks * blocks_->elements);
      const auto rounded = out.first(values.size() * item_size(to));
      kernels::dequantize(*blocks_, in.first(blocks * blocks_->bytes), values.data());
      if (kernels::cast(DType::float32, std::as_bytes(values), to, rounded, Casting::round))
        return false;
      in = in.subspan(blocks * blocks_->bytes);
      out = out.subspan(rounded.size());
    }
    return true;
  }

  const BlockType* blocks_;
  DType from_;
  /// Nothing if rows are copied as they are.
  std::optional<DType> to_;
  std::uint64_t rows_ = 0;
  std::size_t row_bytes_ = 0;
  /// All the rows, as they are given.
  SourcePtr values_;
  std::optional<Buffer> mapping_;
  std::size_t stored_row_bytes_ = 0;
};

RowReader::RowReader(const Tensor& tensor, std::optional<DType> dtype)
    : state_(std::make_shared<State>(tensor, dtype)) {}

std::uint64_t RowReader::rows() const { return state_->rows(); }
std::size_t RowReader::row_bytes() const { return state_->row_bytes(); }

void RowReader::read(std::uint64_t row, std::span<std::byte> out) const {
  state_->gather({&row, 1}, out);
}

void RowReader::gather(std::span<const std::uint64_t> rows, std::span<std::byte> out) const {
  state_->gather(rows, out);
}

}  // namespace tenfold
