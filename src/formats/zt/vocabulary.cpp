// zTensor gives a part one of twelve storage types and, optionally, a logical type on top: a bool
// is "u8" with the type "bool". `type_names` maps those pairs to dtypes. What zTensor has no name
// for gets a type or a layout that starts with "tenfold.": 2-, 4- and 6-bit types, strings (a part
// of bytes and a part of offsets), nested tensors, and other formats' opaque types. A logical type
// that we do not know is read as opaque, and is written back as it was.

#include "formats/zt/vocabulary.h"

#include <algorithm>
#include <array>
#include <charconv>
#include <map>

#include "core/dtype.h"
#include "core/fail.h"
#include "core/shape.h"
#include "core/text.h"
#include "formats/zt/strict_bits.h"
#include "model/layout.h"
#include "model/strings.h"
#include "transforms/elements.h"

namespace tenfold::formats::zt {
namespace {

struct TypeName {
  DType dtype;
  std::string_view storage;
  std::string_view logical{};
};

constexpr auto type_names = std::to_array<TypeName>({
    {DType::bfloat16, "bf16"},
    {DType::float16, "f16"},
    {DType::float32, "f32"},
    {DType::float64, "f64"},
    {DType::int8, "i8"},
    {DType::int16, "i16"},
    {DType::int32, "i32"},
    {DType::int64, "i64"},
    {DType::uint8, "u8"},
    {DType::uint16, "u16"},
    {DType::uint32, "u32"},
    {DType::uint64, "u64"},
    {DType::bool_, "u8", "bool"},
    {DType::float8_e4m3fn, "u8", "f8_e4m3fn"},
    {DType::float8_e5m2, "u8", "f8_e5m2"},
    {DType::float8_e4m3fnuz, "u8", "f8_e4m3fnuz"},
    {DType::float8_e5m2fnuz, "u8", "f8_e5m2fnuz"},
    {DType::float8_e8m0fnu, "u8", "f8_e8m0"},
    {DType::float4_e2m1fn, "u8", "f4_e2m1"},
    {DType::complex64, "f32", "complex64"},
    {DType::complex128, "f64", "complex128"},
    {DType::int2, "u8", "tenfold.i2/1"},
    {DType::int4, "u8", "tenfold.i4/1"},
    {DType::uint2, "u8", "tenfold.u2/1"},
    {DType::uint4, "u8", "tenfold.u4/1"},
    {DType::float6_e2m3fn, "u8", "tenfold.f6_e2m3/1"},
    {DType::float6_e3m2fn, "u8", "tenfold.f6_e3m2/1"},
});

/// The format of the opaque type that an unknown logical type becomes. That type's name is "<dtype>
/// <type>".
constexpr std::string_view own_format = "zt";
/// The logical type of a part that has another format's opaque type. An attribute with the same
/// name gives the format, name and item size for each such part.
constexpr std::string_view opaque_id = "tenfold.opaque/1";
constexpr std::string_view strings_layout = "tenfold.strings/1";

/// CBOR text has to be UTF-8, so any other name is stored as bytes.
std::string name_in(const Value& value) {
  return value.kind() == Value::Kind::bytes ? std::string(as_text(value.as_bytes()))
                                            : value.as_string();
}

OpaqueType read_opaque_type(const Attributes& attributes, const std::string& part) {
  for (const auto& [name, value] : attributes.at(opaque_id).as_map()) {
    const auto& fields = value.as_array();
    if (name.as_string() == part && fields.size() == 3)
      return {fields[0].as_string(), name_in(fields[1]), fields[2].as_uint()};
  }
  reject("the attribute {} does not describe part {}", opaque_id, quote(part));
}

Part to_part(const PartRecord& record, SourcePtr source, const Attributes& attributes) {
  const auto* storage = std::ranges::find(type_names, record.dtype, &TypeName::storage);
  if (storage == type_names.end())
    reject("part {} has the dtype {}, which is not one of zTensor's twelve", quote(record.name),
           quote(record.dtype));
  Part part{record.name, storage->dtype, std::move(source)};
  if (!record.type) return part;

  const auto* logical = std::ranges::find(type_names, *record.type, &TypeName::logical);
  if (logical == type_names.end() || record.type->empty()) {
    part.dtype = DType::opaque;
    part.opaque = std::make_shared<OpaqueType>(
        record.type == opaque_id
            ? read_opaque_type(attributes, record.name)
            : OpaqueType{std::string(own_format), record.dtype + ' ' + *record.type});
  } else if (logical->storage == record.dtype) {
    part.dtype = logical->dtype;
  } else {
    reject("the type {} needs the dtype {}, not {}", logical->logical, logical->storage,
           record.dtype);
  }
  return part;
}

PartRecord to_record(const Part& part, Value::Map& opaque_types) {
  PartRecord record{.name = part.name, .length = part.source->size()};
  if (!part.opaque) {
    const auto& type = *std::ranges::find(type_names, part.dtype, &TypeName::dtype);
    record.dtype = type.storage;
    if (!type.logical.empty()) record.type = type.logical;
    return record;
  }
  const auto& [format, name, item_size] = *part.opaque;
  const std::string storage = name.substr(0, name.find(' '));
  if (format == own_format && storage != name &&
      std::ranges::find(type_names, storage, &TypeName::storage) != type_names.end()) {
    record.dtype = storage;
    record.type = name.substr(storage.size() + 1);
  } else {
    record.dtype = "u8";
    record.type = opaque_id;
    opaque_types.emplace_back(part.name, Value::Array{format, name, item_size});
  }
  return record;
}

Tensor strings_from(ObjectRecord record, const std::vector<Part>& parts) {
  if (parts.size() != 2 || parts[0].name != "data" || parts[0].dtype != DType::uint8 ||
      parts[1].name != "offsets" || parts[1].dtype != DType::uint64) {
    reject("{} has exactly the parts data (u8) and offsets (u64)", strings_layout);
  }
  const bool binary = record.attributes.at(strings_layout).as_bool();
  record.attributes.erase(strings_layout);
  return {std::move(record.shape),
          Part{.dtype = DType::string,
               .source = std::make_shared<JoinedStrings>(parts[0].source, parts[1].source, binary)},
          std::move(record.attributes)};
}

std::vector<Part> parts_of_strings(const Tensor& tensor, ObjectRecord& record) {
  const auto joined = JoinedStrings::from(strings_of(tensor));
  record.layout = strings_layout;
  record.attributes.set(std::string(strings_layout), joined->binary());
  return {{"data", DType::uint8, joined->inner()}, {"offsets", DType::uint64, joined->offsets()}};
}

/// A nested tensor is one object, whose parts are named "<child's index>.<part's name>". This
/// attribute lists the shape, layout and attributes of each child.
constexpr std::string_view children_key = layouts::nested;

Tensor nested_from(Object object) {
  std::vector<Object> children;
  for (const Value& child : object.record.attributes.at(children_key).as_array()) {
    if (child.as_array().size() != 3 || child.as_array()[1] == layouts::nested)
      reject("a child must be a shape, a layout that is not nested, and attributes");
    ObjectRecord& record = children.emplace_back().record;
    for (const Value& length : child.as_array()[0].as_array())
      record.shape.push_back(length.as_uint());
    record.layout = child.as_array()[1].as_string();
    for (const auto& [key, value] : child.as_array()[2].as_map())
      record.attributes.set(key.as_string(), value);
  }
  for (std::size_t i = 0; i < object.sources.size() && !children.empty(); ++i) {
    PartRecord& part = object.record.parts[i];
    const std::string_view name = part.name;
    std::size_t position = 0;
    const auto [dot, status] = std::from_chars(name.begin(), name.end(), position);
    if (status != std::errc() || dot == name.end() || *dot != '.' || position >= children.size())
      reject("part {} belongs to no child", quote(name));
    part.name = std::string(dot + 1, name.end());
    children[position].record.parts.push_back(std::move(part));
    children[position].sources.push_back(object.sources[i]);
  }
  if (object.record.shape != Shape{children.size()})
    reject("its shape is not the number of its children");
  std::vector<Tensor> tensors;
  tensors.reserve(children.size());
  for (Object& child : children) tensors.push_back(to_tensor(std::move(child)));
  object.record.attributes.erase(children_key);
  return Tensor::nested(std::move(tensors), std::move(object.record.attributes));
}

void add_children(const Tensor& tensor, Object& object) {
  Value::Array children;
  std::map<std::string, std::pair<PartRecord, SourcePtr>> parts;
  for (const Tensor& child : tensor.children()) {
    const auto [record, sources] = to_object("", child);
    for (std::size_t i = 0; i < sources.size(); ++i)
      parts[fmt::format("{}.{}", children.size(), record.parts[i].name)] = {record.parts[i],
                                                                            sources[i]};
    children.emplace_back(
        Value::Array{Value::Array(record.shape.begin(), record.shape.end()), record.layout,
                     Value::Map(record.attributes.begin(), record.attributes.end())});
  }
  // An object must have a part.
  if (parts.empty()) parts["none"] = {{.dtype = "u8"}, make_source({})};
  for (auto& [name, part] : parts) {
    part.first.name = name;
    object.record.parts.push_back(part.first);
    object.sources.push_back(part.second);
  }
  object.record.attributes.set(std::string(children_key), std::move(children));
}

}  // namespace

DType dtype_of(const PartRecord& part) {
  const auto* type = std::ranges::find_if(type_names, [&](const TypeName& each) {
    return each.storage == part.dtype && each.logical == part.type.value_or("");
  });
  return type == type_names.end() ? DType::opaque : type->dtype;
}

Tensor to_tensor(Object object) {
  ObjectRecord& record = object.record;
  if (record.layout == layouts::nested) return nested_from(std::move(object));
  const bool dense = record.layout == layouts::dense;
  std::vector<Part> parts;
  for (std::size_t i = 0; i < record.parts.size(); ++i) {
    Part& part = parts.emplace_back(
        to_part(record.parts[i], std::move(object.sources[i]), record.attributes));
    part.source = with_strict_bits(part, dense ? element_count(record.shape) : 0);
  }
  record.attributes.erase(opaque_id);
  if (record.layout == strings_layout) return strings_from(std::move(record), parts);
  return {std::move(record.shape), std::move(record.layout), std::move(parts),
          std::move(record.attributes)};
}

Object to_object(const std::string& name, const Tensor& tensor) {
  Object object{{name, tensor.shape(), tensor.layout(), tensor.attributes()}, {}};
  if (is_nested(tensor)) {
    add_children(tensor, object);
    return object;
  }
  std::vector<Part> parts(tensor.parts().begin(), tensor.parts().end());
  if (tensor.dtype() == DType::string) parts = parts_of_strings(tensor, object.record);
  std::ranges::sort(parts, {}, &Part::name);
  Value::Map opaque_types;
  for (const Part& part : parts) {
    object.record.parts.push_back(to_record(part, opaque_types));
    object.sources.push_back(
        transforms::canonical_bits(part, is_dense(tensor) ? tensor.size() : 0));
  }
  if (!opaque_types.empty())
    object.record.attributes.set(std::string(opaque_id), std::move(opaque_types));
  return object;
}

}  // namespace tenfold::formats::zt
