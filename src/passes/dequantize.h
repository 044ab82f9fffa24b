#pragma once

#include <tenfold/archive.h>

#include <string_view>

namespace tenfold::passes {

/// Replaces the codes, scales and markers of a quantized checkpoint by lazy float32 weights, and
/// gives the tensors of a ComfyUI GGUF their true shapes. Other tensors of a quantized layout stay.
/// Throws if any weight cannot be dequantized. It reads shapes and code books that are tensors.
Archive dequantize_weights(Archive archive);

/// The same, and tensors of a quantized layout become float32 too.
Archive dequantize(Archive archive);

/// Throws if any weight is quantized, in either way. `action` ends "so it cannot be".
void require_unquantized(const Archive& archive, std::string_view action);

}  // namespace tenfold::passes
