/// Keeping a model's config true to its weights.
#pragma once

#include <tenfold/archive.h>

#include <optional>

#include "model/config.h"

namespace tenfold {

/// Whether a library can run a model in this type.
bool is_model_dtype(DType dtype);
/// The type that the config names for the model, if it is such a one.
std::optional<DType> dtype_in(const Config& config);
/// The such type that most of the archive's elements have.
std::optional<DType> usual_dtype(const Archive& archive);

/// Sets `dtype` and `torch_dtype` where the config, or that of a part of the model in it, has them.
Config with_dtype(const Config& config, DType dtype);
/// Removes what says that the weights are quantized.
Config without_quantization(const Config& config);

}  // namespace tenfold
