/// A model's tensors between transformers' names and llama.cpp's, by its family's modules.
#pragma once

#include <tenfold/archive.h>
#include <tenfold/execution.h>

#include "architectures/family.h"

namespace tenfold::architectures {

/// The result has no metadata. Throws if a tensor is missing, left over, or not of the shape that
/// the config gives.
Archive tensors_to_gguf(const Archive& weights, const Description& model,
                        const Execution& execution);

/// The way back, with the same checks. Quantized tensors must have been dequantized.
Archive tensors_from_gguf(const Archive& file, const Description& model);

}  // namespace tenfold::architectures
