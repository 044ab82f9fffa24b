#pragma once

#include <string>
#include <vector>

#include "formats/onnx/model.h"
#include "formats/onnx/tensor_writer.h"

namespace tenfold::formats::onnx {

/// Returns the model with the archive's tensors and metadata, and every other field as it was.
/// Throws if a tensor that the graph uses is missing from the archive, or has another type or
/// shape.
Message rewrite(const Model& model, const Archive& archive, TensorWriter& tensors,
                std::vector<std::string>& losses);

}  // namespace tenfold::formats::onnx
