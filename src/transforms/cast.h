#pragma once

#include <tenfold/tensor.h>

#include <functional>
#include <optional>

namespace tenfold::transforms {

/// What the option `dtype` means: casts a real floating tensor, and leaves every other as it is.
Tensor cast_floating(const Tensor& tensor, std::optional<DType> dtype, Casting casting);

/// A nested tensor with each child changed.
Tensor map_children(const Tensor& tensor, const std::function<Tensor(const Tensor&)>& change);

}  // namespace tenfold::transforms
