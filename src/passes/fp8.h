/// A transformers model as a compressed-tensors checkpoint with FP8 weights and dynamic
/// activations.
#pragma once

#include <tenfold/archive.h>
#include <tenfold/execution.h>

#include <string_view>

#include "model/config.h"
#include "passes/tensor_types.h"

namespace tenfold::passes {

/// Whether it is "fp8_dynamic" or "fp8_block", in any case.
bool is_fp8_scheme(std::string_view name);

/// Quantizes the linear layers, but for those in `kept`, and adds the `quantization_config` that
/// says so to `config`. Throws if there is no such layer.
Archive quantize_to_fp8(Archive archive, std::string_view scheme, const TargetTypes& kept,
                        Config& config, const Execution& execution);

}  // namespace tenfold::passes
