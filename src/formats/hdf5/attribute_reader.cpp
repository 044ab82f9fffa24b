// An attribute is a small named array: one message with a name, a datatype, a dataspace and the
// data. The messages are either in the object's header or in dense storage, which is a fractal heap
// that a B-tree indexes. The data is decoded into a flat list of items, which is then nested into
// one level of `Value` arrays for each axis.
#include "formats/hdf5/attribute_reader.h"

#include <algorithm>
#include <iterator>
#include <tuple>

#include "core/checked.h"
#include "core/dtype.h"
#include "core/shape.h"
#include "formats/hdf5/btree.h"
#include "io/source.h"

namespace tenfold::formats::hdf5 {
namespace {

/// Reads the numbers as the one of `Types` that matches `dtype`. Returns nullopt if none does.
template <class... Types>
std::optional<Value::Array> values_among(DType dtype, const ByteSource& source) {
  const Buffer bytes = io::fetch(source, 0, source.size());
  std::optional<Value::Array> values;
  const auto attempt = [&]<class T>(T) {
    if (dtype != dtype_of<T>()) return;
    using Stored = std::conditional_t<std::is_same_v<T, bool>, std::uint8_t, T>;
    Value::Array& items = values.emplace();
    for (Cursor cursor(bytes.bytes(), "an attribute"); !cursor.at_end();)
      items.emplace_back(static_cast<T>(cursor.read<Stored>()));
  };
  (attempt(Types()), ...);
  return values;
}

std::optional<Value::Array> items_of(const Datatype& type, const Buffer& data, GlobalHeap& heap) {
  if (type.dtype == DType::string) {
    auto strings = heap.strings(type, data);
    return Value::Array(std::move_iterator(strings.begin()), std::move_iterator(strings.end()));
  }
  if (type.type_class == TypeClass::opaque) {
    Value::Array items;
    for (Cursor cursor(data.bytes(), "an attribute"); !cursor.at_end();) {
      const auto item = cursor.take(type.item_size);
      items.emplace_back(Value::Bytes(item.begin(), item.end()));
    }
    return items;
  }
  if (type.dtype == DType::opaque) return std::nullopt;
  Tensor flat({data.size() / type.item_size},
              Part{.dtype = type.dtype, .source = numbers(type, make_source(data))});
  if (is_floating(type.dtype) && type.item_size < sizeof(float)) flat = flat.astype(DType::float32);
  return values_among<bool, std::int8_t, std::int16_t, std::int32_t, std::int64_t, std::uint8_t,
                      std::uint16_t, std::uint32_t, std::uint64_t, float, double>(
      flat.dtype(), *flat.parts()[0].source);
}

/// Builds nested arrays of `shape` from the items at `next`, and advances `next` past them.
Value nest(std::span<const std::uint64_t> shape, Value::Array::iterator& next, DType dtype) {
  if (shape.empty()) return std::move(*next++);
  Value::Array rows;
  rows.reserve(shape[0]);
  while (rows.size() < shape[0]) rows.push_back(nest(shape.subspan(1), next, dtype));
  const bool is_typed = shape.size() == 1 && dtype != DType::opaque;
  return {std::move(rows), is_typed ? std::optional(dtype) : std::nullopt};
}

std::optional<Value> to_value(Reader& reader, GlobalHeap& heap, const Datatype& type,
                              const Dataspace& space, Fields& data) {
  // PyTables stores an empty string with a null dataspace, and needs it to stay a string.
  if (space.is_null) return type.dtype == DType::string ? Value("") : Value();
  const Shape shape = item_shape(space, type);
  if (shape.size() > reader.file().limits.max_rank) return std::nullopt;
  const Buffer stored = data.slice(checked_mul(element_count(shape), type.item_size));
  // Every level is counted: a shape such as [n, 0] has no bytes in the file, but makes n arrays.
  std::uint64_t values = 1;
  for (const std::uint64_t length : shape) {
    values = checked_mul(values, length);
    if (values > reader.file().limits.max_header_bytes / 4 / sizeof(Value)) return std::nullopt;
    reader.charge(checked_mul(values, sizeof(Value)));
  }
  auto items = items_of(type, stored, heap);
  if (!items) return std::nullopt;
  auto next = items->begin();
  return nest(shape, next, type.dtype);
}

Attribute parse_attribute(HeaderReader& reader, GlobalHeap& heap, const Message& message) {
  Fields fields = reader.open(message, "an attribute");
  const std::uint64_t version = fields.version(1, 3);
  const std::uint64_t flags = fields.u8();
  const auto [name_size, type_size, space_size] = fields.read<std::array<std::uint16_t, 3>>();
  if (version == 3) fields.take(1);  // The name's character set.
  const auto part = [&](std::uint64_t size) {
    return fields.slice(align_up(size, version == 1 ? 8 : 1));
  };
  const auto is_shared = [&](unsigned bit) { return version > 1 && (flags & bit) != 0; };

  Attribute attribute{std::string(reader.parse(part(name_size), "an attribute").terminated()),
                      std::nullopt, message.creation_order};
  const Message type{MessageType::datatype, part(type_size), is_shared(1)};
  const Message space{MessageType::dataspace, part(space_size), is_shared(2)};
  try {
    attribute.value = to_value(
        reader, heap, parse_datatype(reader.open(type, "a datatype"), reader.file().limits),
        parse_dataspace(reader.open(space, "a dataspace")), fields);
  } catch (const Error& error) {
    if (error.kind() != ErrorKind::unsupported) throw;
  }
  return attribute;
}

/// Appends the attributes in dense storage, if the attribute info `message` points to any.
void read_dense_attributes(HeaderReader& reader, GlobalHeap& heap, const Message& message,
                           std::vector<Attribute>& attributes) {
  Fields info = reader.open(message, "an object's attribute info");
  info.version(0, 0);
  const bool is_tracked = (info.u8() & order_flags::tracked) != 0;
  if (is_tracked) info.take(2);
  const Address address = info.address();
  if (address == undefined) return;
  const FractalHeap bodies(reader, address);
  walk_btree2(reader, info.address(), RecordType::attribute_name, [&](Fields& record) {
    const Buffer id = record.slice(attribute_id_size);
    const bool is_shared = (record.u8() & Message::shared_flag) != 0;
    const Buffer body = (is_shared ? reader.shared_heap(MessageType::attribute) : bodies).at(id);
    attributes.push_back(parse_attribute(
        reader, heap, {MessageType::attribute, body, false, is_tracked ? record.u32() : 0}));
  });
}

}  // namespace

std::vector<Attribute> read_attributes(HeaderReader& reader, GlobalHeap& heap,
                                       const ObjectHeader& header) {
  std::vector<Attribute> attributes;
  for (const Message& message : header.messages) {
    if (message.type == MessageType::attribute)
      attributes.push_back(parse_attribute(reader, heap, message));
    if (message.type == MessageType::attribute_info)
      read_dense_attributes(reader, heap, message, attributes);
  }
  std::ranges::sort(attributes, {},
                    [](const Attribute& each) { return std::tie(each.creation_order, each.name); });
  return attributes;
}

}  // namespace tenfold::formats::hdf5
