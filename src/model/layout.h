/// The layouts that Tenfold interprets, and their rules. Any other id is held part by part.
#pragma once

#include <tenfold/tensor.h>

#include <cstdint>
#include <string>
#include <string_view>

namespace tenfold {

constexpr std::string_view dense_layout = "dense";

inline bool is_dense(const Tensor& tensor) { return tensor.layout() == dense_layout; }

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
