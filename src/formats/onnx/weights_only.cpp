#include "formats/onnx/weights_only.h"

#include <algorithm>

#include "core/fail.h"
#include "formats/onnx/schema.h"
#include "model/layout.h"

namespace tenfold::formats::onnx {
namespace {

/// ONNX Runtime does not load a graph that has no outputs.
void add_output(Message& graph, const Archive::Entry& entry) {
  Message shape;
  for (const std::uint64_t length : entry.tensor.shape())
    shape.message(type_proto::dim, Message().varint(type_proto::dim_value, length));
  Message type;
  type.varint(type_proto::elem_type, type_code(entry.tensor.parts()[0]).value_or(0))
      .message(type_proto::shape, shape);
  graph.message(graph::output,
                Message()
                    .text(value_info::name, entry.name)
                    .message(value_info::type, Message().message(type_proto::tensor_type, type)));
}

bool has_only(WireReader& wire, const Field& message,
              std::initializer_list<std::uint64_t> numbers) {
  return std::ranges::all_of(wire.fields(message), [&](const Field& field) {
    return std::ranges::count(numbers, field.number) != 0;
  });
}

}  // namespace

void add_initializer(Message& graph, const Archive::Entry& entry, TensorWriter& tensors) {
  in_tensor(entry.name, [&] {
    if (is_sparse(entry.tensor)) {
      graph.message(graph::sparse_initializer,
                    tensors.sparse(entry.name, entry.tensor, &entry.name));
    } else if (!type_code(entry.tensor.parts()[0])) {
      throw make_error(ErrorKind::loss, "{} can only stay where it was in its model",
                       describe_type(entry.tensor.parts()[0]))
          .suggest("; pass {}", {{"exclude"}});
    } else {
      graph.message(graph::initializer, tensors.dense(entry.name, entry.tensor, &entry.name, true));
    }
  });
}

void add_metadata(Message& proto, const Archive& archive, std::vector<std::string>& losses) {
  for (const auto& [key, text] : metadata_as_text(archive.metadata(), losses))
    proto.message(model::metadata_props, entry_of(key, text));
}

std::uint64_t ir_version_for(const Tensor& tensor) {
  const auto* type = std::ranges::find(element_types, tensor.dtype(), &ElementType::dtype);
  return std::max<std::uint64_t>(type != element_types.end() ? type->ir_version : 0,
                                 is_sparse(tensor) ? 6 : 4);
}

Message weights_only(const Archive& archive, TensorWriter& tensors,
                     std::vector<std::string>& losses) {
  Message graph;
  graph.text(graph::name, "weights");
  std::uint64_t ir_version = 8;
  for (const auto& entry : archive) {
    add_initializer(graph, entry, tensors);
    if (is_dense(entry.tensor)) add_output(graph, entry);
    ir_version = std::max(ir_version, ir_version_for(entry.tensor));
  }
  constexpr std::uint64_t opset_of_ir_8 = 17;
  Message proto;
  proto.varint(model::ir_version, ir_version)
      .text(model::producer_name, our_producer_name)
      .message(model::opset_import, Message().varint(opset::version, opset_of_ir_8));
  add_metadata(proto, archive, losses);
  // The graph comes last, so that a truncated file is never a valid model.
  return proto.message(model::graph, graph);
}

bool is_weights_only(WireReader& wire) {
  if (text_field(wire, wire.whole(), model::producer_name) != our_producer_name ||
      !has_only(wire, wire.whole(),
                {model::ir_version, model::producer_name, model::opset_import,
                 model::metadata_props, model::graph}))
    return false;
  bool is_plain = true;
  wire.for_each(wire.whole(), [&](const Field& main) {
    if (!main.is_message(model::graph)) return;
    is_plain &= has_only(
        wire, main, {graph::name, graph::initializer, graph::sparse_initializer, graph::output});
    wire.for_each(main, [&](const Field& proto) {
      if (proto.is_message(graph::initializer))
        wire.for_each(
            proto, [&](const Field& field) { is_plain &= field.number <= tensor::data_location; });
    });
  });
  return is_plain;
}

}  // namespace tenfold::formats::onnx
