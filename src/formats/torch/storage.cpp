#include "formats/torch/storage.h"

#include "core/checked.h"
#include "core/dtype.h"
#include "core/text.h"
#include "io/source.h"
#include "model/layout.h"
#include "transforms/elements.h"
#include "transforms/strided.h"

namespace tenfold::formats::torch {

Storage Storage::of_class(const pickle::Object& storage_class) {
  const std::string_view name = storage_class.string.substr(storage_class.string.rfind('.') + 1);
  const auto* found = name == "UntypedStorage" ? type_named("uint8")
                                               : std::ranges::find(types, name, &Type::storage);
  return {nullptr, found == types.end() || name.empty() ? nullptr : found, std::string(name),
          false};
}

std::uint64_t Storage::bytes_in(std::int64_t count) const {
  if (type == nullptr)
    fail(ErrorKind::unsupported, "the storage class {} is unknown", quote(class_name));
  return checked_mul(static_cast<std::uint64_t>(count), item_size(type->dtype));
}

void Storage::read_counted(const SourcePtr& source, std::uint64_t& position) {
  if (!fits(position, 8, source->size())) reject_truncated(source->size(), position + 8);
  std::int64_t count = 0;
  source->read(position, std::as_writable_bytes(std::span(&count, 1)));
  const std::uint64_t end = checked_add(position + 8, bytes_in(count));
  if (end > source->size()) reject_truncated(source->size(), end);
  bytes = io::subrange(source, position + 8, bytes_in(count));
  position = end;
}

const pickle::Object* referenced_class(const pickle::Object& object) {
  if (object.kind != pickle::Kind::persistent || object.callee->kind != pickle::Kind::tuple)
    return nullptr;
  const auto fields = object.callee->as_sequence(2);
  if (fields[0]->kind == pickle::Kind::global) return fields[0];
  return fields[0]->is("module") ? fields[1] : nullptr;
}

Part part_of(const Type* type, std::string_view name) {
  if (type != nullptr && type->dtype != DType::opaque) return {.dtype = type->dtype};
  return {.dtype = DType::opaque,
          .opaque = std::make_shared<OpaqueType>(std::string(format_id), std::string(name),
                                                 type != nullptr ? type->size : 0)};
}

Shape logical_shape(Shape shape, DType dtype) {
  if (dtype != DType::float4_e2m1fn) return shape;
  if (shape.empty()) shape.push_back(1);
  shape.back() = checked_mul(shape.back(), 2);
  return shape;
}

Part view_of(const Storage& storage, Part part, std::int64_t offset, const Shape& shape,
             Strides strides) {
  const std::uint64_t size = item_size(part);
  for (std::int64_t& stride : strides)
    stride = checked_mul(stride, static_cast<std::int64_t>(size));
  // The halves of a complex32 are float16.
  const DType number = !part.opaque ? part.dtype : size > 1 ? DType::float16 : DType::uint8;
  part.source = transforms::swap_bytes(
      transforms::gather({storage.bytes, checked_mul(static_cast<std::uint64_t>(offset), size),
                          shape, std::move(strides), size}),
      storage.big_endian ? item_size(component_type(number)) : 1);
  return part;
}

Tensor without_data(Part part, Shape shape) {
  part.source = make_source({});
  return {logical_shape(std::move(shape), part.dtype), std::string(layouts::meta), {part}};
}

}  // namespace tenfold::formats::torch
