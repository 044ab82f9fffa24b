#include "formats/gguf/fields.h"

#include "core/checked.h"
#include "core/dtype.h"
#include "core/value.h"

namespace tenfold::formats::gguf {
namespace {

/// Indexed by the type ids that the file uses.
constexpr std::array value_types{DType::uint8,  DType::int8,  DType::uint16,  DType::int16,
                                 DType::uint32, DType::int32, DType::float32, DType::bool_,
                                 DType::string, array_type,   DType::uint64,  DType::int64,
                                 DType::float64};

/// Calls `use` with a zero of the C++ type for a numeric value type.
template <class Use>
auto with_number(DType type, Use use) {
  switch (type) {
    case DType::uint8:
      return use(std::uint8_t{});
    case DType::int8:
      return use(std::int8_t{});
    case DType::uint16:
      return use(std::uint16_t{});
    case DType::int16:
      return use(std::int16_t{});
    case DType::uint32:
      return use(std::uint32_t{});
    case DType::int32:
      return use(std::int32_t{});
    case DType::uint64:
      return use(std::uint64_t{});
    case DType::int64:
      return use(std::int64_t{});
    case DType::float32:
      return use(float{});
    default:
      return use(double{});
  }
}

DType type_of(const Value& value) {
  return value.kind() == Value::Kind::array ? array_type : value.dtype().value_or(DType::string);
}

std::optional<Value> array_of(const Value::Array& items, DType type) {
  if (std::ranges::count(value_types, type) == 0) return std::nullopt;
  Value::Array typed;
  typed.reserve(items.size());
  for (const Value& item : items) {
    if ((type == array_type) != (type_of(item) == array_type)) return std::nullopt;
    auto each = type == array_type ? storable(item) : item.with_type(type);
    if (!each) return std::nullopt;
    typed.push_back(*std::move(each));
  }
  return Value(std::move(typed), type);
}

}  // namespace

DType FieldReader::type() {
  const auto id = number<std::uint32_t>();
  if (id >= value_types.size()) reject("the metadata has a value of the unknown type {}", id);
  return value_types.at(id);
}

Value FieldReader::value(DType type, std::uint64_t depth) {
  if (type == DType::string) return string();
  if (type == DType::bool_) return number<std::uint8_t>() != 0;
  if (type == array_type) return array(depth);
  return with_number(type, [&]<class T>(T) { return Value(number<T>()); });
}

Value FieldReader::array(std::uint64_t depth) {
  if (depth > limits_.max_nesting)
    fail(ErrorKind::limit, "the metadata is nested deeper than {} levels", limits_.max_nesting);
  const DType element = type();
  const std::uint64_t count = this->count();
  constexpr std::uint64_t worth_deferring = 1024;
  if (count < worth_deferring || element == array_type)
    return {items(element, count, depth), element};

  const std::uint64_t start = position();
  if (element == DType::string) {
    for (std::uint64_t i = 0; i < count; ++i) scanner_.skip(this->count());
  } else {
    scanner_.skip(checked_mul(count, item_size(element)));
  }
  if (position() > limits_.max_header_bytes)
    fail(ErrorKind::limit, "the header has {} bytes or more; the limit is {}", position(),
         limits_.max_header_bytes);
  const auto make = [=, source = source_, big_endian = big_endian_, version = version_,
                     limits = limits_] {
    return in_file(source->name(), [&] {
      return FieldReader(source, start, big_endian, version, limits).items(element, count, depth);
    });
  };
  return deferred_array(make, element);
}

Value::Array FieldReader::items(DType type, std::uint64_t count, std::uint64_t depth) {
  Value::Array values;
  if (type != array_type) values.reserve(count);
  for (std::uint64_t i = 0; i < count; ++i) values.push_back(value(type, depth + 1));
  return values;
}

void FieldWriter::type(DType type) {
  number<std::uint32_t>(
      static_cast<std::uint32_t>(std::ranges::find(value_types, type) - value_types.begin()));
}

void FieldWriter::typed_value(const Value& value) {
  type(type_of(value));
  this->value(value);
}

void FieldWriter::value(const Value& value) {
  if (value.kind() == Value::Kind::array) {
    type(value.dtype().value_or(array_type));
    number<std::uint64_t>(value.as_array().size());
    for (const Value& item : value.as_array()) this->value(item);
  } else if (value.kind() == Value::Kind::string) {
    string(value.as_string());
  } else if (value.kind() == Value::Kind::boolean) {
    number<std::uint8_t>(value.as_bool() ? 1 : 0);
  } else {
    with_number(type_of(value), [&]<class T>(T) {
      number<T>(std::floating_point<T> ? static_cast<T>(value.as_double())
                : std::is_signed_v<T>  ? static_cast<T>(value.as_int())
                                       : static_cast<T>(value.as_uint()));
    });
  }
}

std::optional<Value> storable(const Value& value) {
  if (value.kind() != Value::Kind::array) return value.with_type(type_of(value));
  const Value::Array& items = value.as_array();
  const DType first = items.empty() ? DType::int32 : type_of(items[0]);
  for (const DType type :
       {value.dtype().value_or(first), first, DType::int64, DType::uint64, DType::float64}) {
    if (auto typed = array_of(items, type)) return typed;
    if (type == array_type) break;
  }
  return std::nullopt;
}

}  // namespace tenfold::formats::gguf
