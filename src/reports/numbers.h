#pragma once

#include <tenfold/tensor.h>

#include <string>
#include <vector>

namespace tenfold::reports {

/// Returns the text of each element of `pieces`, in order, as NumPy prints them in one array:
/// numbers share a notation and a width. The pieces are one or more dense tensors of one dtype.
/// With `alone`, the single element is formatted as NumPy prints a scalar.
std::vector<std::string> format_elements(const std::vector<Tensor>& pieces, bool alone);

}  // namespace tenfold::reports
