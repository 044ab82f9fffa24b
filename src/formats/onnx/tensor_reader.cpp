// A TensorProto keeps its values in one of three places: in raw_data, in a repeated field for its
// type (float_data, int32_data and so on), or in an external file. Raw data, external data and a
// single packed run of floats or doubles become ranges of their file and are not read here. Other
// repeated fields, such as varints and strings, are decoded into memory.

#include "formats/onnx/tensor_reader.h"

#include <algorithm>
#include <charconv>

#include "codecs/digest.h"
#include "core/checked.h"
#include "core/dtype.h"
#include "core/shape.h"
#include "core/text.h"
#include "io/transform.h"
#include "io/unreadable.h"
#include "layouts/sparse.h"
#include "model/layout.h"
#include "transforms/elements.h"
#include "transforms/strided.h"

namespace tenfold::formats::onnx {
namespace {

void add_lengths(WireReader& wire, const Field& dims, Shape& shape) {
  wire.for_each_varint(dims, [&](std::uint64_t length) {
    if (length >> 63 != 0) reject("it has an axis of length {}", static_cast<std::int64_t>(length));
    shape.push_back(length);
  });
}

std::optional<std::uint64_t> number_in(const std::map<std::string, std::string>& entries,
                                       const std::string& key) {
  const auto entry = entries.find(key);
  if (entry == entries.end()) return std::nullopt;
  const std::string_view text = entry->second;
  std::uint64_t number = 0;
  const auto [end, status] = std::from_chars(text.begin(), text.end(), number);
  if (status != std::errc() || end != text.end())
    reject("the {} of its external data is {}, not a whole number", key, quote(text));
  return number;
}

void check_count(const Part& part, const Shape& shape) {
  if (!is_numeric(part.dtype) ||
      part.source->size() == packed_size(part.dtype, element_count(shape)))
    return;
  reject("its shape {} needs {} elements ({} bytes), but its data has {} ({} bytes)",
         to_string(shape), element_count(shape), packed_size(part.dtype, element_count(shape)),
         count_of(part), part.source->size());
}

struct TensorFields {
  Shape shape;
  std::uint64_t code = 0;
  std::optional<Field> raw;
  std::vector<Field> typed;
  bool is_external = false;
  std::map<std::string, std::string> external;
  Attributes attributes;
};

TensorFields read_fields(WireReader& wire, const Field& proto) {
  TensorFields fields;
  wire.for_each(proto, [&](const Field& field) {
    switch (field.number) {
      case tensor::dims:
        add_lengths(wire, field, fields.shape);
        break;
      case tensor::data_type:
        fields.code = field.value;
        break;
      case tensor::segment:
        fail(ErrorKind::unsupported,
             "it is a sequence, an optional or one segment, not a whole tensor");
      case tensor::raw_data:
        fields.raw = field;
        break;
      case tensor::doc_string:
        if (field.size() != 0) fields.attributes.set("doc_string", wire.text(field));
        break;
      case tensor::external_data:
        fields.external.insert(read_entry(wire, field));
        break;
      case tensor::data_location:
        fields.is_external = field.value == 1;
        break;
      default:
        if (is_data_field(field.number)) fields.typed.push_back(field);
    }
  });
  return fields;
}

/// Computes COO coordinates from flat indices. The first axis is not wrapped, so an index that is
/// out of range gives a coordinate that is out of range.
class Unravelled final : public io::Transform {
 public:
  Unravelled(const Part& flat, Shape shape)
      : Transform({flat.source}, io::Operation("unravel").with(shape),
                  checked_mul(flat.source->size(), shape.size()), 8),
        flat_(flat),
        shape_(std::move(shape)) {}

 private:
  void compute(std::uint64_t offset, std::span<std::byte> out) const override {
    const std::uint64_t count = count_of(flat_);
    const Strides strides = row_major_strides(shape_, 1);
    for (std::uint64_t at = offset / 8; !out.empty();) {
      const std::uint64_t axis = at / count;
      auto coordinates =
          read_indices(flat_, at % count, std::min(count - at % count, out.size() / 8));
      for (std::uint64_t& coordinate : coordinates) {
        coordinate /= std::max<std::uint64_t>(static_cast<std::uint64_t>(strides[axis]), 1);
        if (axis != 0 && shape_[axis] != 0) coordinate %= shape_[axis];
      }
      std::ranges::copy(std::as_bytes(std::span(coordinates)), out.begin());
      at += coordinates.size();
      out = out.subspan(8 * coordinates.size());
    }
  }

  Part flat_;
  Shape shape_;
};

}  // namespace

std::pair<std::string, std::string> read_entry(WireReader& wire, const Field& proto) {
  return {text_field(wire, proto, entry::key), text_field(wire, proto, entry::value)};
}

Part TensorReader::read_typed(const std::vector<Field>& fields, const ElementType& type) {
  if (type.dtype == DType::string) {
    std::vector<std::string> strings;
    strings.reserve(fields.size());
    for (const Field& field : fields) strings.push_back(wire_.text(field));
    return Tensor::from_strings(std::move(strings), {fields.size()}).parts()[0];
  }
  const bool is_fixed =
      type.typed_field == tensor::float_data || type.typed_field == tensor::double_data;
  if (is_fixed && fields.size() == 1)
    return {.dtype = type.dtype,
            .source = io::subrange(wire_.source(), fields[0].content, fields[0].size())};
  std::string bytes;
  for (const Field& field : fields) {
    if (is_fixed) {
      bytes += wire_.text(field);
      continue;
    }
    // Each number holds one element, or one byte of 2- or 4-bit elements.
    wire_.for_each_varint(field, [&](std::uint64_t value) {
      bytes.append(reinterpret_cast<const char*>(&value), item_size(type.dtype));
    });
  }
  const SourcePtr values = make_source(Buffer::copy_of(bytes_of(bytes)));
  return {.dtype = type.dtype,
          .source = bit_width(type.dtype) == 6 ? transforms::pack(values, type.dtype) : values};
}

SourcePtr TensorReader::external_data(const Entries& entries, std::optional<std::uint64_t> size,
                                      std::vector<std::size_t>& checks) {
  if (!entries.contains("location")) reject("its external data has no location");
  const std::string& location = entries.at("location");
  stores::check_name(location);
  io::Opener& open = files_[location];
  if (!open) open = io::open_once([folder = folder_, location] { return folder->open(location); });

  if (const auto checksum = entries.find("checksum"); checksum != entries.end()) {
    const std::string expected = lowercase(checksum->second);
    const auto [position, is_new] =
        check_positions_.try_emplace({location, expected}, checks_.size());
    if (is_new)
      checks_.push_back({[open, expected] {
        return codecs::with_checksum(open(), codecs::Algorithm::sha1, expected);
      }});
    checks.push_back(position->second);
  }
  const std::uint64_t offset = number_in(entries, "offset").value_or(0);
  if (const auto length = number_in(entries, "length")) size = length;
  const std::uint64_t length = size ? *size : open()->size() - std::min(offset, open()->size());
  return io::deferred(
      length,
      [open, offset, length] {
        const SourcePtr file = open();
        if (fits(offset, length, file->size())) return io::subrange(file, offset, length);
        throw Error(
            ErrorKind::invalid_file,
            fmt::format("its external data, {} bytes at offset {}, runs past the end at {}; an "
                        "incomplete download?",
                        length, offset, file->size()))
            .in_file(file->name());
      },
      folder_->access());
}

StoredTensor TensorReader::read_dense(const Field& proto) {
  const std::string name = text_field(wire_, proto, tensor::name);
  return name.empty() ? describe(proto, name)
                      : in_tensor(name, [&] { return describe(proto, name); });
}

StoredTensor TensorReader::describe(const Field& proto, const std::string& name) {
  TensorFields fields = read_fields(wire_, proto);
  const auto* type = std::ranges::find(element_types, fields.code, &ElementType::code);
  Part part{.dtype = type != element_types.end() ? type->dtype : DType::opaque};
  const bool is_string = part.dtype == DType::string;
  if (is_string && (fields.is_external || (fields.raw && fields.raw->size() != 0)))
    reject("strings must be in string_data");
  std::vector<std::size_t> checks;
  std::string opaque_name = std::to_string(fields.code);
  if (fields.is_external) {
    const auto size = is_numeric(part.dtype)
                          ? std::optional(packed_size(part.dtype, element_count(fields.shape)))
                          : std::nullopt;
    part.source = external_data(fields.external, size, checks);
  } else if (fields.raw && fields.raw->size() == 0 && fields.typed.empty() &&
             is_numeric(part.dtype) && element_count(fields.shape) != 0) {
    // Tools that strip a model of its weights leave this.
    part.source = io::unreadable(packed_size(part.dtype, element_count(fields.shape)),
                                 "its values have been stripped from the model");
  } else if (fields.raw && !is_string) {
    part.source = io::subrange(wire_.source(), fields.raw->content, fields.raw->size());
  } else if (part.dtype == DType::opaque) {
    // We cannot tell how an unknown type uses the typed fields, so the whole message is its data.
    part.source = io::subrange(wire_.source(), proto.content, proto.size());
    opaque_name += " in a TensorProto";
  } else {
    std::erase_if(fields.typed,
                  [&](const Field& field) { return field.number != type->typed_field; });
    part = read_typed(fields.typed, *type);
  }
  if (part.dtype == DType::opaque)
    part.opaque = std::make_shared<OpaqueType>(std::string(format_id), opaque_name);
  check_count(part, fields.shape);
  return {name, Tensor(std::move(fields.shape), std::move(part), std::move(fields.attributes)),
          fields.is_external, std::move(checks)};
}

StoredTensor TensorReader::read_sparse(const Field& proto) {
  Shape shape;
  std::optional<StoredTensor> values;
  std::optional<StoredTensor> indices;
  wire_.for_each(proto, [&](const Field& field) {
    if (field.is_message(sparse::values)) values = read_dense(field);
    if (field.is_message(sparse::indices)) indices = read_dense(field);
    if (field.number == sparse::dims) add_lengths(wire_, field, shape);
  });
  if (!values) reject("a sparse tensor has no values");
  StoredTensor stored = *values;
  const StoredTensor places =
      indices.value_or(StoredTensor{"", Tensor(DType::int64, {0}, Buffer())});
  stored.is_external |= places.is_external;
  stored.checks.insert(stored.checks.end(), places.checks.begin(), places.checks.end());
  stored.tensor = in_tensor(stored.name, [&] {
    // The schema says int64, but ONNX Runtime takes narrower indices too.
    const bool is_signed = info(places.tensor.dtype()).category == Category::signed_integer;
    const Tensor given = is_signed ? places.tensor.astype(DType::int64) : places.tensor;
    const std::uint64_t count = stored.tensor.size();
    Part coords{"coords", DType::uint64, given.parts()[0].source};
    if (given.dtype() == DType::int64 && given.shape() == Shape{count}) {
      coords.source = std::make_shared<Unravelled>(coords, shape);
    } else if (given.dtype() == DType::int64 && given.shape() == Shape{count, shape.size()}) {
      coords.source = transforms::gather({coords.source,
                                          0,
                                          {shape.size(), count},
                                          column_major_strides({shape.size(), count}, 8),
                                          8});
    } else {
      reject("the indices of its {} values are {}{}, not int64 with one row for each", count,
             to_string(given.dtype()), to_string(given.shape()));
    }
    Part elements = stored.tensor.parts()[0];
    elements.name = "values";
    return Tensor(shape, std::string(layouts::coo), {elements, coords}, stored.tensor.attributes());
  });
  return stored;
}

}  // namespace tenfold::formats::onnx
