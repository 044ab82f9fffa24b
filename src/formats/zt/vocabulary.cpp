#include "formats/zt/vocabulary.h"

#include <algorithm>
#include <array>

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

/// A logical type that we do not know is opaque, under the name "<dtype> <type>".
constexpr std::string_view own_format = "zt";
/// The logical type of another format's opaque part, and the attribute that says what each one is.
constexpr std::string_view opaque_id = "tenfold.opaque/1";
constexpr std::string_view strings_layout = "tenfold.strings/1";

OpaqueType read_opaque_type(const Attributes& attributes, const std::string& part) {
  for (const auto& [name, value] : attributes.at(opaque_id).as_map()) {
    const auto& fields = value.as_array();
    if (name.as_string() == part && fields.size() == 3)
      return {fields[0].as_string(), fields[1].as_string(), fields[2].as_uint()};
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
  const bool binary = record.attributes.at("binary").as_bool();
  record.attributes.erase("binary");
  return {std::move(record.shape),
          Part{.dtype = DType::string,
               .source = std::make_shared<JoinedStrings>(parts[0].source, parts[1].source, binary)},
          std::move(record.attributes)};
}

std::vector<Part> parts_of_strings(const Tensor& tensor, ObjectRecord& record) {
  const auto joined = JoinedStrings::from(strings_of(tensor));
  record.layout = strings_layout;
  record.attributes.set("binary", joined->binary());
  return {{"data", DType::uint8, joined->inner()}, {"offsets", DType::uint64, joined->offsets()}};
}

}  // namespace

Tensor to_tensor(Object object) {
  ObjectRecord& record = object.record;
  const bool dense = record.layout == dense_layout;
  std::vector<Part> parts;
  for (std::size_t i = 0; i < record.parts.size(); ++i) {
    Part& part = parts.emplace_back(
        to_part(record.parts[i], std::move(object.sources[i]), record.attributes));
    part.source = with_strict_bits(part, dense ? element_count(record.shape) : 0);
  }
  record.attributes.erase(opaque_id);
  if (record.layout == strings_layout) return strings_from(std::move(record), parts);
  const DType dtype = dense ? parts[0].dtype : DType::opaque;
  return {dtype, std::move(record.shape), std::move(record.layout), std::move(parts),
          std::move(record.attributes)};
}

Object to_object(const std::string& name, const Tensor& tensor) {
  Object object{{name, tensor.shape(), tensor.layout(), tensor.attributes()}, {}};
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
