/// Converts torch's five sparse layouts to CSR or COO.
#pragma once

#include <tenfold/tensor.h>

#include <span>
#include <string_view>

namespace tenfold::formats::torch {

/// Returns a CSR or COO tensor. `layout` is torch's name, such as "torch.sparse_csr", and `arrays`
/// are the index arrays and then the values. This reads the indices, since torch allows unsorted
/// and duplicate entries. Arrays that are already valid as our CSR or COO are not copied.
Tensor from_sparse(std::string_view layout, std::span<const Tensor> arrays, const Shape& shape);

}  // namespace tenfold::formats::torch
