/// zt.mx/1, zt.quant_group/1 and tenfold.affine/1: elements in groups along one axis, with a scale
/// for each group.
#pragma once

#include <tenfold/tensor.h>

#include <cstdint>

namespace tenfold {

/// Scales lie in row-major order of the tensor's shape with the grouped axis shortened.
struct Grouping {
  std::uint64_t along = 1;  ///< The length of the grouped axis.
  std::uint64_t inner = 1;  ///< Elements in one step along it.
  std::uint64_t group_size =
      1;  ///< 0 for one scale at each position of the axis, shared by the rest.

  std::uint64_t group_of(std::uint64_t flat_index) const {
    const std::uint64_t step = flat_index / inner;
    return group_size == 0 ? step % along : step / group_size * inner + flat_index % inner;
  }
};

/// Integer codes packed into words.
struct Packing {
  unsigned bits = 0;
  unsigned word_size = 0;
  bool msb_first = false;
  bool is_signed = false;
};

struct QuantGroup {
  Grouping grouping;
  Packing packing;
  std::int64_t implied_zero = 0;
  bool has_zeros = false;
  bool zeros_are_packed = false;
};

/// These three check the layout's rules as they read its attributes.
Grouping parse_affine(const Tensor& tensor);
Grouping parse_mx(const Tensor& tensor);
QuantGroup parse_quant_group(const Tensor& tensor);

/// The lazy float32 values.
Tensor decode_affine(const Tensor& tensor);
Tensor decode_mx(const Tensor& tensor);
Tensor decode_quant_group(const Tensor& tensor);

}  // namespace tenfold
