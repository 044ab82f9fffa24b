#pragma once

#include <tenfold/tensor.h>

#include <string_view>
#include <vector>

#include "model/sparse.h"

namespace tenfold::transforms {

/// A sparse tensor in memory, from entries in any order that pick from the dense `values`.
/// Entries at one place are added up in the order given. `layout` is CSR or COO.
Tensor coalesce(const Shape& shape, std::vector<SparseEntry> entries, const Tensor& values,
                std::string_view layout);

}  // namespace tenfold::transforms
