/// The one pass that changes the types of tensors: casting, quantizing and making dense.
#pragma once

#include <tenfold/archive.h>
#include <tenfold/save.h>

namespace tenfold::passes {

/// Gives each tensor, lazily, the type that `dtype`, `quantize`, `dequantize` and `densify` ask
/// for.
Archive retype(Archive archive, const SaveOptions& options);

/// Names the tensors that `quantize` passed over, and says why.
void warn_of_unquantized(const Archive& before, const Archive& after, const SaveOptions& options);

}  // namespace tenfold::passes
