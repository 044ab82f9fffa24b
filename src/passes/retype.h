/// The one pass that changes the types of tensors: casting, quantizing and making dense.
#pragma once

#include <tenfold/archive.h>
#include <tenfold/save.h>

#include "formats/format.h"
#include "passes/tensor_types.h"

namespace tenfold::passes {

/// Gives each tensor, lazily, the type that `dtype`, `quantize`, `dequantize` and `densify` ask
/// for. A tensor keeps its own where another would break the model.
Archive retype(Archive archive, const formats::Format& format, const SaveOptions& options,
               const TargetTypes& named);

/// Names the tensors that `quantize` passed over, and says why. Throws if it passed over all.
void warn_of_unquantized(const Archive& before, const Archive& after, const SaveOptions& options,
                         const TargetTypes& named);

}  // namespace tenfold::passes
