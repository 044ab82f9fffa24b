// An npy array is a magic string, a version, a header's length, the header and the elements. The
// header is a Python dict literal with the type (`descr`), `fortran_order` and `shape`. Fortran
// order and big-endian data are converted when they are read. A type that we have no dtype for,
// such as a structured one, becomes opaque and keeps its `descr` text, so that it can be written
// again.

#include "formats/numpy/array.h"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>

#include "core/checked.h"
#include "core/cursor.h"
#include "core/dtype.h"
#include "core/numpy_descr.h"
#include "core/shape.h"
#include "formats/numpy/literal.h"
#include "model/fixed_strings.h"
#include "model/layout.h"
#include "transforms/elements.h"
#include "transforms/strided.h"

namespace tenfold::formats::numpy {
namespace {

constexpr std::string_view opaque_format = "npy";

std::optional<std::string> descr_of(const OpaqueType& type) {
  return type.format == opaque_format ? type.name : descr_in_name(type.name);
}

std::string shape_literal(const Shape& shape) {
  return fmt::format("({}{})", fmt::join(shape, ", "), shape.size() == 1 ? "," : "");
}

std::string header_for(std::string_view descr, const Shape& shape, std::uint64_t alignment) {
  // The header is padded to align the data, and NumPy refuses one of over 10,000 bytes.
  if (alignment > 8192)
    fail(ErrorKind::invalid_argument, "NumPy's formats align to 8192 at most, not to {}",
         alignment);
  std::string text = fmt::format("{{'descr': {}, 'fortran_order': False, 'shape': {}, }}", descr,
                                 shape_literal(shape));
  // NumPy leaves room for the first axis to grow to 21 digits.
  if (!shape.empty()) text.append(21 - fmt::formatted_size("{}", shape[0]), ' ');
  const auto padded_length = [&](std::uint64_t prefix) {
    return align_up(prefix + text.size() + 2, alignment) - prefix;
  };
  const bool is_ascii = std::ranges::all_of(text, [](unsigned char c) { return c < 0x80; });
  const unsigned version = !is_ascii ? 3 : padded_length(10) > 0xffff ? 2 : 1;

  std::string header(magic);
  put<std::uint16_t>(header, version);
  const std::uint64_t length = padded_length(version == 1 ? 10 : 12);
  (version == 1 ? put<std::uint16_t> : put<std::uint32_t>)(header, length);
  text.resize(length - 1, ' ');
  return header + text + '\n';
}

}  // namespace

const ArrayReader::Header& ArrayReader::read_header(const ByteSource& source) {
  // Most headers have this size, so one read gets them.
  constexpr std::uint64_t usual_size = 128;
  const Buffer prefix =
      file_.read_header(source, 0,
                        std::clamp(std::min(source.size(), file_.limits().max_header_bytes),
                                   magic.size() + 6, usual_size));
  Cursor cursor(prefix.bytes(), "the npy header");
  if (cursor.text(magic.size()) != magic) reject("it does not start as an npy array does");
  const auto [major, minor] = cursor.read<std::array<std::uint8_t, 2>>();
  if (major < 1 || major > 3 || minor != 0)
    fail(ErrorKind::unsupported, "npy version {}.{} is unknown", major, minor);
  const std::uint64_t length =
      major == 1 ? cursor.read<std::uint16_t>() : cursor.read<std::uint32_t>();
  const std::uint64_t start = prefix.size() - cursor.rest().size();
  const Buffer bytes = length <= cursor.rest().size()
                           ? prefix.slice(0, start + length)
                           : file_.read_header(source, 0, start + length);
  const std::string_view whole = as_text(bytes.bytes());
  if (const auto known = headers_.find(whole); known != headers_.end()) return known->second;
  constexpr std::size_t most_kept = 64;
  if (headers_.size() == most_kept || whole.size() > 4096) headers_.clear();
  return headers_.emplace(whole, parse(whole.substr(start), start, major == 3)).first->second;
}

ArrayReader::Header ArrayReader::parse(std::string_view text, std::uint64_t start,
                                       bool is_utf8) const {
  auto fields = parse_header(text, file_.limits().max_nesting);
  std::ranges::sort(fields, {}, &HeaderField::key);
  if (fields.size() != 3 || fields[0].key != "descr" || fields[1].key != "fortran_order" ||
      fields[2].key != "shape") {
    reject("the npy header must have exactly descr, fortran_order and shape");
  }
  if (fields[1].value.kind() != Value::Kind::boolean) reject("fortran_order must be True or False");
  Header header{parse_descr(fields[0].value),
                {},
                fields[1].value.as_bool(),
                parse_numpy_shape(fields[2].value),
                start + text.size()};
  if (is_utf8) {
    header.descr_text = fields[0].text;
  } else {
    for (const char latin1 : fields[0].text)
      append_utf8(header.descr_text, static_cast<unsigned char>(latin1));
  }
  return header;
}

SourcePtr ArrayReader::elements(const SourcePtr& source, const Header& header,
                                std::uint64_t item_size) const {
  const std::uint64_t end =
      checked_add(header.size, checked_mul(element_count(header.shape), item_size));
  if (end > source->size()) reject_truncated(source->size(), end);
  if (end < source->size()) {
    file_.warn(
        fmt::format("{} after the array are left out, as NumPy leaves them; were several arrays "
                    "saved to one file?",
                    format_size(source->size() - end)));
  }
  SourcePtr data = io::skip_header(source, header.size, end - header.size);
  if (!header.fortran_order) return data;
  return transforms::gather(
      {data, 0, header.shape, column_major_strides(header.shape, item_size), item_size});
}

Tensor ArrayReader::read(const SourcePtr& source) {
  const Header& header = read_header(*source);
  const Descr& descr = header.descr;
  // Reordering needs the item size. An array of objects is exempt: it is a pickle, which records
  // its own order.
  if (!descr.item_size && header.fortran_order && header.descr_text.find("|O") == std::string::npos)
    fail(ErrorKind::unsupported, "it is in Fortran order, and its type {} is unknown",
         quote(header.descr_text));
  Part part{.dtype = descr.dtype};
  part.source = descr.item_size
                    ? elements(source, header, *descr.item_size)
                    : io::skip_header(source, header.size, source->size() - header.size);
  if (descr.dtype == DType::opaque) {
    part.opaque = std::make_shared<OpaqueType>(std::string(opaque_format), header.descr_text,
                                               descr.item_size.value_or(0));
  } else if (descr.dtype == DType::string) {
    if (descr.big_endian && !descr.binary) part.source = transforms::swap_bytes(part.source, 4);
    part.source = std::make_shared<FixedStrings>(part.source, element_count(header.shape),
                                                 descr.item_size.value_or(0), descr.binary);
  } else if (descr.big_endian) {
    part.source = transforms::swap_bytes(part.source, item_size(component_type(descr.dtype)));
  }
  return tensors_.make(header.shape, std::move(part));
}

bool can_encode(const Tensor& tensor) {
  if (!is_dense(tensor)) return false;
  const Part& part = tensor.parts()[0];
  return part.opaque ? descr_of(*part.opaque).has_value()
                     : part.dtype == DType::string || numpy_type_string(part.dtype);
}

EncodedArray encode_array(const Tensor& tensor, std::uint64_t alignment) {
  const Part& part = tensor.parts()[0];
  const auto encoded = [&](std::string_view descr, SourcePtr data) {
    return EncodedArray{header_for(descr, tensor.shape(), alignment), std::move(data)};
  };
  if (part.dtype == DType::string) {
    const auto strings = FixedStrings::encode(strings_of(tensor));
    return encoded(fmt::format("'{}'", strings->type_string()), strings->inner());
  }
  if (!part.opaque)
    return encoded(fmt::format("'{}'", numpy_type_string(part.dtype).value_or("")), part.source);
  // The name may have come through another format, so it is checked before it goes in a header.
  const std::string descr = descr_of(*part.opaque).value_or("");
  if (parse_descr(parse_literal(descr, Limits().max_nesting)).item_size.value_or(0) !=
      part.opaque->item_size) {
    reject("{} does not have elements of {} bytes", describe_type(part), part.opaque->item_size);
  }
  return encoded(descr, part.source);
}

}  // namespace tenfold::formats::numpy
