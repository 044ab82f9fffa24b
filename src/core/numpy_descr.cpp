#include "core/numpy_descr.h"

#include <algorithm>
#include <array>
#include <charconv>

#include "core/checked.h"
#include "core/dtype.h"
#include "core/shape.h"

namespace tenfold {
namespace {

struct TypeCode {
  std::string_view code;
  char letter;
  DType dtype;
};

constexpr auto type_codes = std::to_array<TypeCode>({
    {"b1", '?', DType::bool_},
    {"i1", 'b', DType::int8},
    {"i2", 'h', DType::int16},
    {"i4", 'i', DType::int32},
    {"i8", 'q', DType::int64},
    {"u1", 'B', DType::uint8},
    {"u2", 'H', DType::uint16},
    {"u4", 'I', DType::uint32},
    {"u8", 'Q', DType::uint64},
    {"f2", 'e', DType::float16},
    {"f4", 'f', DType::float32},
    {"f8", 'd', DType::float64},
    {"c8", 'F', DType::complex64},
    {"c16", 'D', DType::complex128},
});

std::optional<DType> known_type(std::string_view code) {
  for (const auto& row : type_codes) {
    if (code == row.code || code == std::string_view(&row.letter, 1) ||
        code == to_string(row.dtype))
      return row.dtype;
  }
  // ml_dtypes saves this one type under a code that NumPy cannot load, and that nothing else uses.
  if (code == "f1") return DType::float8_e5m2;
  return std::nullopt;
}

Descr parse_type_string(std::string_view code) {
  Descr descr{.big_endian = code.starts_with('>')};
  if (code.find_first_of("<>|=") == 0) code.remove_prefix(1);
  if (const auto dtype = known_type(code)) {
    descr.dtype = *dtype;
    descr.item_size = item_size(*dtype);
    return descr;
  }
  if (code.find_first_of("USaVfcMm") != 0) return descr;
  std::uint64_t size = 0;
  const auto [end, status] = std::from_chars(code.begin() + 1, code.end(), size);
  const bool has_unit = end != code.end() && *end == '[' && (code[0] == 'M' || code[0] == 'm');
  if (status != std::errc() || (end != code.end() && !has_unit)) return descr;
  descr.item_size = checked_mul(size, code[0] == 'U' ? 4 : 1);
  if (code.find_first_of("USa") == 0) descr.dtype = DType::string;
  descr.binary = code[0] != 'U';
  return descr;
}

/// Each field is a name, a type and perhaps a shape.
std::optional<std::uint64_t> record_size(const Value::Array& fields) {
  std::uint64_t total = 0;
  for (const Value& field : fields) {
    if (field.kind() != Value::Kind::array || field.as_array().size() < 2 ||
        field.as_array().size() > 3) {
      reject("a field of the record type is not a name, a type and perhaps a shape");
    }
    const auto& items = field.as_array();
    const auto size = parse_descr(items[1]).item_size;
    if (!size) return std::nullopt;
    const std::uint64_t count = items.size() == 2 ? 1
                                : items[2].kind() == Value::Kind::integer
                                    ? items[2].as_uint()
                                    : element_count(parse_numpy_shape(items[2]));
    total = checked_add(total, checked_mul(*size, count));
  }
  return total;
}

}  // namespace

Descr parse_descr(const Value& descr) {
  if (descr.kind() == Value::Kind::string) return parse_type_string(descr.as_string());
  if (descr.kind() != Value::Kind::array) reject("the descr must be a string or a list of fields");
  return {.item_size = record_size(descr.as_array())};
}

Shape parse_numpy_shape(const Value& shape) {
  const auto is_length = [](const Value& item) {
    return item.kind() == Value::Kind::integer && item.as_int() >= 0;
  };
  if (shape.kind() != Value::Kind::array || !std::ranges::all_of(shape.as_array(), is_length)) {
    reject("the shape must be a tuple of whole numbers");
  }
  Shape lengths;
  for (const Value& length : shape.as_array()) lengths.push_back(length.as_uint());
  return lengths;
}

std::optional<std::string> descr_in_name(std::string_view name) {
  const auto marker = name.rfind(descr_marker);
  if (marker == std::string_view::npos) return std::nullopt;
  name.remove_prefix(marker + descr_marker.size());
  return std::string(name.substr(0, name.rfind(" #")));
}

std::optional<std::string> numpy_type_string(DType dtype) {
  const auto* row = std::ranges::find(type_codes, dtype, &TypeCode::dtype);
  if (row == type_codes.end()) return std::nullopt;
  return fmt::format("{}{}", item_size(dtype) == 1 ? '|' : '<', row->code);
}

}  // namespace tenfold
