/// The layouts that Tenfold interprets, and their rules. Any other id is held part by part.
#pragma once

#include <tenfold/tensor.h>

#include <cstdint>
#include <span>
#include <string>
#include <string_view>
#include <vector>

namespace tenfold {

inline bool is_dense(const Tensor& tensor) { return tensor.layout() == layouts::dense; }
inline bool is_nested(const Tensor& tensor) { return tensor.layout() == layouts::nested; }
inline bool is_sparse(const Tensor& tensor) {
  return tensor.layout() == layouts::csr || tensor.layout() == layouts::coo;
}
inline bool is_meta(const Tensor& tensor) { return tensor.layout() == layouts::meta; }
bool is_quantized(const Tensor& tensor);

/// The tensor's attributes, less those that describe a layout which formats other than zt have.
Attributes own_attributes(const Tensor& tensor);

/// The dtype of a tensor of this layout and these parts; `opaque` for an unknown layout.
DType dtype_of_layout(std::string_view layout, std::span<const Part> parts);

/// Throws unless the tensor has exactly these parts.
void require_parts(const Tensor& tensor, const std::vector<std::string_view>& names);
/// Throws unless the part has the size of `count` elements, if their size is known.
void require_count(const Part& part, std::uint64_t count);
/// How many whole elements a numeric part holds.
std::uint64_t count_of(const Part& part);

/// The tensor itself, or the children of a nested one.
inline std::span<const Tensor> leaves_of(const Tensor& tensor) {
  return is_nested(tensor) ? tensor.children() : std::span(&tensor, 1);
}

/// Throws if parts, sizes or attributes break the rules of the tensor's layout. Reads no data.
void check_layout(const Tensor& tensor);

/// The one part of a dense tensor. For any other layout, throws that it cannot `action` it.
const Part& dense_part(const Tensor& tensor, std::string_view action);

/// As `dense_part`, and the elements must have one size.
const Part& fixed_width_part(const Tensor& tensor, std::string_view action);

/// Bytes in one element of such a part, unpacked.
std::uint64_t item_size(const Part& part);

/// A part's type for messages: its dtype, or what its format calls an opaque one.
std::string describe_type(const Part& part);

}  // namespace tenfold
