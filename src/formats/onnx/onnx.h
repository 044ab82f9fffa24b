/// ONNX: a protobuf model with tensors all through its graph, or one TensorProto alone.
#pragma once

#include "formats/format.h"

namespace tenfold::formats::onnx {

bool detect(const InputFile& file);
Archive read(const InputFile& file);
std::optional<Objection> objection_to(std::string_view name, const Tensor& tensor);
FilePlan plan(const Archive& archive, const OutputFile& file);

}  // namespace tenfold::formats::onnx
