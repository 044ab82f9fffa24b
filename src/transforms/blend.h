/// Lazy blends of dense floating tensors of one shape. The result is float64 if any of them is, and
/// otherwise float32.
#pragma once

#include <tenfold/tensor.h>

#include <span>
#include <vector>

namespace tenfold::transforms {

/// `sum(weight * tensor) / sum(weight)`. A value that all have stays exactly.
Tensor weighted_mean(const std::vector<Tensor>& tensors, std::span<const double> weights);

/// `base + sum(weight * (tensor - base))`. A value that all have stays exactly.
Tensor add_differences(const Tensor& base, std::vector<Tensor> tensors,
                       std::span<const double> weights);

/// The point `t` of the way along the arc from `a` to `b`, each taken as one vector. Between nearly
/// parallel ones, it is their weighted mean. The first read finds the angle, on up to `threads`.
Tensor slerp(const Tensor& a, const Tensor& b, double t, unsigned threads);

}  // namespace tenfold::transforms
