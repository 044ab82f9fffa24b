/// What a layout is, and the questions that the rest of the library asks of one.
///
/// Dense and nested tensors are the two forms that the model itself knows. Every other layout is a
/// row of the table in layouts/table.cpp, and a tensor points at its row. A tensor whose layout has
/// no row is still listed, copied, and read part by part.
#pragma once

#include <tenfold/tensor.h>

#include <cstdint>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "core/blocks.h"

namespace tenfold {

/// One row of the table. A function that a layout has no use for is null.
struct Layout {
  enum class Kind : std::uint8_t { dense, nested, sparse, quantized, without_data, unknown };

  std::string id;
  Kind kind;
  /// The part that holds the elements one by one, if there is one. Its dtype is the tensor's,
  /// except that a quantized tensor's is float32.
  std::string_view elements{};
  /// How many elements that part holds. Its size cannot say, since the last byte of a packed type
  /// may not be full.
  std::uint64_t (*count)(const Tensor& tensor) = nullptr;
  /// The attributes that only describe the layout. A format that has the layout itself, as GGUF has
  /// blocks, loses nothing by leaving them out.
  std::vector<std::string_view> describing_attributes{};
  /// For ggml's types.
  const BlockType* blocks = nullptr;

  /// Throws if parts, sizes or attributes break the layout's rules. Reads no data.
  void (*check)(const Tensor& tensor) = nullptr;
  /// Throws if the data breaks them, as a sparse index that is out of range does.
  void (*check_data)(const Tensor& tensor) = nullptr;
  /// The lazy dense values, of the tensor's dtype. Reading a range of them decodes just that range.
  Tensor (*decode)(const Tensor& tensor) = nullptr;
  /// A lazy slice in the same layout.
  Tensor (*slice)(const Tensor& tensor, const std::vector<Index>& indices) = nullptr;
};

const Layout& layout_of(const Tensor& tensor);

const Layout& dense_layout();
const Layout& nested_layout();

inline bool is_dense(const Tensor& tensor) { return layout_of(tensor).kind == Layout::Kind::dense; }
inline bool is_nested(const Tensor& tensor) {
  return layout_of(tensor).kind == Layout::Kind::nested;
}
inline bool is_sparse(const Tensor& tensor) {
  return layout_of(tensor).kind == Layout::Kind::sparse;
}
inline bool is_quantized(const Tensor& tensor) {
  return layout_of(tensor).kind == Layout::Kind::quantized;
}
/// Whether it has only a shape and a dtype, as a tensor from torch's meta device has.
inline bool is_meta(const Tensor& tensor) {
  return layout_of(tensor).kind == Layout::Kind::without_data;
}

/// The tensor itself, or the children of a nested one.
inline std::span<const Tensor> leaves_of(const Tensor& tensor) {
  return is_nested(tensor) ? tensor.children() : std::span(&tensor, 1);
}

/// Throws if the parts are malformed, or break the rules of the tensor's layout. Reads no data.
void check_layout(const Tensor& tensor);
/// Reads what the layout has rules for, such as sparse indices, and throws if they are broken.
void check_layout_data(const Tensor& tensor);

/// The dense values of a sparse or quantized tensor. Any other is returned as it is.
Tensor logical_values(const Tensor& tensor);

/// The attributes that a user gave the tensor: all but those that describe its layout.
Attributes own_attributes(const Tensor& tensor);

/// Throws unless the tensor has exactly these parts.
void require_parts(const Tensor& tensor, const std::vector<std::string_view>& names);
/// Throws unless the part has the size of `count` elements, if their size is known.
void require_count(const Part& part, std::uint64_t count);
/// How many whole elements a numeric part holds.
std::uint64_t count_of(const Part& part);

/// Throws that the layout does not allow `action`, such as "slice", and says what to do instead.
[[noreturn]] void fail_not_dense(const Tensor& tensor, std::string_view action);

/// The one part of a dense tensor. For any other layout, it fails in that way.
const Part& dense_part(const Tensor& tensor, std::string_view action);

/// As `dense_part`, and the elements must have one size.
const Part& fixed_width_part(const Tensor& tensor, std::string_view action);

/// Bytes in one element of such a part, unpacked.
std::uint64_t item_size(const Part& part);

/// A part's type for messages: its dtype, or what its format calls an opaque one.
std::string describe_type(const Part& part);

}  // namespace tenfold
