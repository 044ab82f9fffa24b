#pragma once

#include <tenfold/tensor.h>

#include <functional>
#include <string_view>
#include <vector>

#include "layouts/sparse.h"

namespace tenfold {

/// A sparse tensor in memory, from entries in any order that pick from the dense `values`.
/// Entries at one place are added up in the order given. `layout` is CSR or COO.
Tensor coalesce(const Shape& shape, std::vector<SparseEntry> entries, const Tensor& values,
                std::string_view layout);

/// For comparing two sparse tensors of one shape. Turns each into a dense vector of its values at
/// the places where either stores one, and returns a function from a position there to the flat
/// index. Two CSR tensors with the same places stay where they are; any others are held in memory.
std::function<std::uint64_t(std::uint64_t)> align_sparse(Tensor& a, Tensor& b);

}  // namespace tenfold
