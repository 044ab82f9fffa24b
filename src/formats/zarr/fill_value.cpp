#include "formats/zarr/fill_value.h"

#include <openssl/evp.h>

#include <algorithm>
#include <cmath>

#include "codecs/python_json.h"
#include "core/cursor.h"
#include "core/dtype.h"
#include "core/fail.h"
#include "core/text.h"
#include "io/source.h"
#include "transforms/elements.h"

namespace tenfold::formats::zarr {
namespace {

[[noreturn]] void reject_fill(const Value& value) {
  reject("its fill_value {} does not suit its type", quote(to_json(value)));
}

/// A float may be given as text: a word, or its bits in hexadecimal.
std::string encode_number(const Value& value, DType dtype) {
  std::optional<Tensor> number;
  if (value.kind() == Value::Kind::boolean)
    number = Tensor::from_vector<bool>({value.as_bool()}, {});
  if (value.kind() == Value::Kind::floating)
    number = Tensor::from_vector<double>({value.as_double()}, {});
  if (value.kind() == Value::Kind::integer)
    number = value.as_double() < 0 ? Tensor::from_vector<std::int64_t>({value.as_int()}, {})
                                   : Tensor::from_vector<std::uint64_t>({value.as_uint()}, {});
  const std::string text = value.kind() == Value::Kind::string ? value.as_string() : "";
  if (text == "NaN") number = Tensor::from_vector<double>({std::nan("")}, {});
  if (text == "Infinity" || text == "-Infinity")
    number = Tensor::from_vector<double>({text[0] == '-' ? -HUGE_VAL : HUGE_VAL}, {});
  if (auto bits = text.starts_with("0x") ? from_hex(text.substr(2)) : std::nullopt;
      bits && bits->size() == item_size(dtype)) {
    std::ranges::reverse(*bits);
    return std::string(as_text(*bits));
  }
  if (!number) reject_fill(value);
  const Tensor cast = number->astype(dtype, is_floating(dtype) ? Casting::round : Casting::exact);
  const SourcePtr element = transforms::unpack(cast.parts()[0].source, dtype, 1);
  return std::string(as_text(io::fetch(*element, 0, element->size()).bytes()));
}

std::string from_base64(const Value& value) {
  const std::string& text = value.as_string();
  std::string bytes(text.size(), '\0');
  const int size = EVP_DecodeBlock(reinterpret_cast<unsigned char*>(bytes.data()),
                                   reinterpret_cast<const unsigned char*>(text.data()),
                                   static_cast<int>(text.size()));
  if (size < 0) reject_fill(value);
  return bytes.substr(0, static_cast<std::size_t>(size));
}

std::string encode_element(const Value& value, const ElementType& type) {
  const DType part = component_type(type.dtype);
  if (is_complex(type.dtype) && value.kind() == Value::Kind::array && value.as_array().size() == 2)
    return encode_number(value.as_array()[0], part) + encode_number(value.as_array()[1], part);
  if (is_numeric(type.dtype)) return encode_number(value, part);
  // NumPy's times are counts.
  if (value.kind() == Value::Kind::integer && type.dtype == DType::opaque) {
    std::string count = encode_number(value, DType::int64);
    if (type.descr.starts_with('>')) std::ranges::reverse(count);
    return count;
  }
  if (value.kind() == Value::Kind::integer && value.as_double() == 0) return "";
  if (value.kind() != Value::Kind::string) reject_fill(value);
  if (type.unit() == 1) return from_base64(value);
  std::string bytes;
  for (const char32_t each : to_utf32(value.as_string()).value_or(U""))
    put<std::uint32_t>(bytes, each);
  return bytes;
}

}  // namespace

Buffer parse_fill_value(const Value* value, const ElementType& type) {
  if (value == nullptr) return {};
  std::string element = encode_element(codecs::with_numbers(*value), type);
  if (element.find_first_not_of('\0', type.size) != std::string::npos) reject_fill(*value);
  element.resize(type.size);
  return Buffer::copy_of(bytes_of(element));
}

}  // namespace tenfold::formats::zarr
