#pragma once

#include <tenfold/tensor.h>

#include <optional>

namespace tenfold::transforms {

/// What `--dtype` means: casts a real floating tensor, and leaves every other as it is.
Tensor cast_floating(const Tensor& tensor, std::optional<DType> dtype, Casting casting);

}  // namespace tenfold::transforms
