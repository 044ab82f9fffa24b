/// Builds models that have weights but no nodes. A rewrite uses the same functions to add tensors
/// and metadata to any model.
#pragma once

#include <string>
#include <vector>

#include "formats/format.h"
#include "formats/onnx/tensor_writer.h"

namespace tenfold::formats::onnx {

/// Adds a tensor to a GraphProto as a dense or sparse initializer. Throws if a dense tensor's type
/// has no code in ONNX.
void add_initializer(Message& graph, const Archive::Entry& entry, TensorWriter& tensors);
/// Adds the archive's metadata to a ModelProto, as text.
void add_metadata(Message& proto, const Archive& archive, std::vector<std::string>& losses);

/// The lowest IR version that allows the tensor as an initializer that is not also a graph input.
std::uint64_t ir_version_for(const Tensor& tensor);

/// Returns a model whose graph has only the archive's tensors as initializers, and the dense ones
/// also as outputs.
Message weights_only(const Archive& archive, TensorWriter& tensors,
                     std::vector<std::string>& losses);

/// Whether the model is one that `weights_only` wrote, and has gained no other kind of field since.
bool is_weights_only(WireReader& wire);

}  // namespace tenfold::formats::onnx
