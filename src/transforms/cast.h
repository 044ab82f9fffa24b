#pragma once

#include <tenfold/tensor.h>

#include <functional>
#include <optional>

namespace tenfold::transforms {

/// Applies the option `dtype`: lazily casts a real floating tensor, or such children of a nested
/// one. Other tensors, quantized ones among them, are returned unchanged, as all are without a
/// `dtype`.
Tensor cast_floating(const Tensor& tensor, std::optional<DType> dtype, Casting casting);

/// Returns a nested tensor with the same attributes, and `change(child)` in place of each child.
Tensor map_children(const Tensor& tensor, const std::function<Tensor(const Tensor&)>& change);

}  // namespace tenfold::transforms
