// An HDF5 attribute is a rectangular array of one type, whereas a `Value` may nest and mix freely.
// So a value is first flattened to a shape and a list of items, which are then encoded as strings,
// opaque bytes or numbers. A value that does not fit, such as a map or a ragged list, is written as
// one string of JSON.
#include "formats/hdf5/writer/attribute.h"

#include <algorithm>
#include <optional>

#include "core/dtype.h"
#include "formats/hdf5/writer/type.h"

namespace tenfold::formats::hdf5 {
namespace {

using Kind = Value::Kind;

/// A value as a rectangular array of items of one kind, in row-major order.
struct FlatValue {
  Shape shape{};
  std::vector<const Value*> items{};
  /// The dtype that the first innermost array declares, if any.
  std::optional<DType> declared{};
};

bool gather_items(const Value& value, std::size_t axis, FlatValue& flat) {
  const bool is_array = value.kind() == Kind::array;
  if (axis == flat.shape.size()) {
    flat.items.push_back(&value);
    return !is_array && value.kind() == flat.items[0]->kind();
  }
  return is_array && value.as_array().size() == flat.shape[axis] &&
         std::ranges::all_of(value.as_array(),
                             [&](const Value& row) { return gather_items(row, axis + 1, flat); });
}

/// Nothing if the value is ragged or mixed.
std::optional<FlatValue> flatten(const Value& value) {
  FlatValue flat;
  for (const Value* first = &value; first->kind() == Kind::array;
       first = first->as_array().data()) {
    flat.shape.push_back(first->as_array().size());
    flat.declared = first->dtype();
    if (first->as_array().empty()) break;
  }
  if (flat.shape.size() > most_axes || !gather_items(value, 0, flat)) return std::nullopt;
  return flat;
}

struct EncodedValue {
  std::string type;
  std::string space;
  std::string data{};
};

EncodedValue encode_strings(const FlatValue& flat, GlobalHeapWriter& heap) {
  Record references;
  bool is_text = true;
  for (const Value* item : flat.items) {
    is_text = is_text && is_utf8(item->as_string());
    heap.add(item->as_string(), references);
  }
  return {encode_string_type(!is_text), encode_dataspace(flat.shape), references.take()};
}

std::optional<EncodedValue> encode_bytes(const FlatValue& flat) {
  const std::size_t size = flat.items[0]->as_bytes().size();
  if (size == 0 || !std::in_range<std::uint32_t>(size)) return std::nullopt;
  EncodedValue encoded{encode_bytes_type(size), encode_dataspace(flat.shape)};
  for (const Value* item : flat.items) {
    if (item->as_bytes().size() != size) return std::nullopt;
    encoded.data += as_text(item->as_bytes());
  }
  return encoded;
}

template <class T>
Tensor tensor_of(const FlatValue& flat, T (Value::*get)() const) {
  std::vector<T> numbers;
  numbers.reserve(flat.items.size());
  for (const Value* item : flat.items) numbers.push_back((item->*get)());
  return Tensor::from_vector(std::move(numbers), flat.shape);
}

/// Returns the numbers in the widest type of their kind. Throws if they are integers that fit
/// neither all in int64 nor all in uint64.
Tensor widest(const FlatValue& flat, Kind kind) {
  if (kind == Kind::boolean) return tensor_of(flat, &Value::as_bool);
  if (kind == Kind::floating) return tensor_of(flat, &Value::as_double);
  const bool has_negative =
      std::ranges::any_of(flat.items, [](const Value* item) { return item->as_double() < 0; });
  return has_negative ? tensor_of(flat, &Value::as_int) : tensor_of(flat, &Value::as_uint);
}

/// Encodes numbers in their array's declared dtype, or else the one that they all have, or else the
/// widest. An empty list that declares none is float64, as it is for NumPy.
std::optional<EncodedValue> encode_numbers(const FlatValue& flat, Kind kind) try {
  const Tensor wide = widest(flat, kind);
  const bool agree = !flat.items.empty() &&
                     std::ranges::adjacent_find(flat.items, std::not_equal_to(), &Value::dtype) ==
                         flat.items.end();
  const DType dtype =
      flat.declared.value_or(agree ? flat.items[0]->dtype().value_or(wide.dtype()) : wide.dtype());
  auto type = encode_number_type(dtype);
  if (!type) return std::nullopt;
  const Tensor narrow = wide.astype(dtype);
  std::string data(narrow.nbytes(), '\0');
  narrow.parts()[0].source->read(0, std::as_writable_bytes(std::span(data)));
  return EncodedValue{*std::move(type), encode_dataspace(flat.shape), std::move(data)};
} catch (const Error& error) {
  if (error.kind() != ErrorKind::cast && error.kind() != ErrorKind::invalid_argument) throw;
  return std::nullopt;
}

std::optional<EncodedValue> encode_value(const Value& value, GlobalHeapWriter& heap) {
  if (value.kind() == Kind::null)
    return EncodedValue{encode_number_type(DType::float32).value_or(""), encode_null_dataspace()};
  const auto flat = flatten(value);
  if (!flat) return std::nullopt;
  const Kind kind = !flat->items.empty()              ? flat->items[0]->kind()
                    : flat->declared == DType::string ? Kind::string
                                                      : Kind::floating;
  switch (kind) {
    case Kind::string:
      if (!std::ranges::all_of(flat->items, GlobalHeapWriter::can_hold, &Value::as_string))
        return std::nullopt;
      return encode_strings(*flat, heap);
    case Kind::bytes:
      return encode_bytes(*flat);
    case Kind::boolean:
    case Kind::integer:
    case Kind::floating:
      return encode_numbers(*flat, kind);
    default:
      return std::nullopt;
  }
}

}  // namespace

void AttributeWriter::add(NamedMessages& attributes, std::string_view name, const Value& value,
                          const std::string& label) {
  if (name.empty() || name.size() >= 0xffff || name.find('\0') != std::string_view::npos) {
    drop(label);
    return;
  }
  auto encoded = encode_value(value, heap_);
  if (!encoded) {
    retyped_.push_back(label);
    const Value json = to_json(value);
    encoded = encode_strings({.items = {&json}}, heap_);
  }
  const auto& [type, space, data] = *encoded;
  Record message;
  message.u8(3).u8(0).u16(name.size() + 1).u16(type.size()).u16(space.size()).u8(is_utf8(name));
  attributes.names.push_back(name);
  attributes.bodies.push_back(message.text(name).u8(0).text(type).text(space).text(data).take());
}

std::vector<std::string> AttributeWriter::losses() const {
  std::vector<std::string> losses;
  if (!retyped_.empty())
    losses.push_back("the types of values that become JSON text: " + quote_some(retyped_));
  if (!dropped_.empty()) losses.push_back("attributes under these names: " + quote_some(dropped_));
  return losses;
}

}  // namespace tenfold::formats::hdf5
