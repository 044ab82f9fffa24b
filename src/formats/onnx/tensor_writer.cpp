#include "formats/onnx/tensor_writer.h"

#include <algorithm>
#include <charconv>

#include "core/checked.h"
#include "formats/onnx/schema.h"
#include "layouts/coalesce.h"
#include "layouts/sparse.h"
#include "model/strings.h"

namespace tenfold::formats::onnx {

std::optional<std::uint64_t> type_code(const Part& part) {
  if (part.opaque && part.opaque->format == format_id) {
    const std::string_view name = part.opaque->name;
    std::uint64_t code = 0;
    const auto [end, status] = std::from_chars(name.begin(), name.end(), code);
    if (status == std::errc() && end == name.end()) return code;
  }
  const auto* type = std::ranges::find(element_types, part.dtype, &ElementType::dtype);
  return type == element_types.end() ? std::nullopt : std::optional(type->code);
}

Message entry_of(std::string_view key, std::string_view value) {
  return Message().text(entry::key, key).text(entry::value, value);
}

bool TensorWriter::moves_out(const Tensor& tensor) const {
  // Small tensors stay in the model: shape inference needs them, and does not read external data.
  constexpr std::uint64_t least_external = 1024;
  return !location_.empty() && tensor.dtype() != DType::string &&
         tensor.nbytes() >= least_external && type_code(tensor.parts()[0]);
}

void TensorWriter::add_data(Message& proto, const Tensor& tensor, const std::string* label,
                            bool may_move_out) {
  const SourcePtr& source = tensor.parts()[0].source;
  if (tensor.dtype() == DType::string) {
    strings_of(tensor)->for_each(
        [&](const std::string& text) { proto.text(tensor::string_data, text); });
    source->check();
  } else if (may_move_out && moves_out(tensor)) {
    blobs_.push_back({source, label, align_up(external_size(), alignment_)});
    proto.message(tensor::external_data, entry_of("location", location_))
        .message(tensor::external_data, entry_of("offset", std::to_string(blobs_.back().offset)))
        .message(tensor::external_data, entry_of("length", std::to_string(source->size())))
        .varint(tensor::data_location, 1);
  } else {
    proto.message(tensor::raw_data, Message().splice(source, label));
  }
}

Message TensorWriter::dense(std::string_view name, const Tensor& tensor, const std::string* label,
                            bool may_move_out) {
  Message proto;
  for (const std::uint64_t length : tensor.shape()) proto.varint(tensor::dims, length);
  proto.varint(tensor::data_type, type_code(tensor.parts()[0]).value_or(0));
  if (!name.empty()) proto.text(tensor::name, name);
  if (const Value* doc = tensor.attributes().find("doc_string");
      doc != nullptr && doc->kind() == Value::Kind::string) {
    proto.text(tensor::doc_string, doc->as_string());
  }
  add_data(proto, tensor, label, may_move_out);
  return proto;
}

Message TensorWriter::sparse(std::string_view name, const Tensor& tensor,
                             const std::string* label) {
  // ONNX requires the indices in ascending order.
  const auto entries = sorted_entries(tensor);
  const Tensor flat =
      coalesce({tensor.size()}, entries, tensor.part_values("values"), layouts::coo);
  const Tensor values({entries.size()}, flat.part_values("values").parts()[0], tensor.attributes());
  Message proto;
  proto.message(sparse::values, dense(name, values, label, false))
      .message(sparse::indices,
               dense("", flat.part_values("coords").reinterpret(DType::int64), nullptr, false));
  for (const std::uint64_t length : tensor.shape()) proto.varint(sparse::dims, length);
  return proto;
}

}  // namespace tenfold::formats::onnx
