#include "formats/onnx/tensor_reader.h"

#include <algorithm>
#include <charconv>

#include "codecs/digest.h"
#include "core/checked.h"
#include "core/dtype.h"
#include "core/shape.h"
#include "core/text.h"
#include "io/source.h"
#include "model/layout.h"
#include "model/sparse.h"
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

/// COO coordinates from flat indices. One that is out of range shows on the first axis.
class Unravelled final : public io::Transform {
 public:
  Unravelled(const Part& flat, Shape shape)
      : Transform(flat.source, "unravel " + to_string(shape),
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

std::string text_field(WireReader& wire, const Field& message, std::uint64_t number) {
  std::string text;
  wire.for_each(message, [&](const Field& field) {
    if (field.is_message(number)) text = wire.text(field);
  });
  return text;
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
                                      StoredTensor& stored) {
  if (!entries.contains("location")) reject("its external data has no location");
  const std::string& location = entries.at("location");
  io::Resolver::check_name(location);
  io::Opener& open = files_[location];
  if (!open)
    open = io::open_once([resolver = resolver_, location] { return resolver.open(location); });

  if (const auto checksum = entries.find("checksum"); checksum != entries.end()) {
    const std::string expected = lowercase(checksum->second);
    const auto [position, is_new] =
        check_positions_.try_emplace({location, expected}, checks_.size());
    if (is_new)
      checks_.push_back({[open, expected] {
        return codecs::with_checksum(open(), codecs::Algorithm::sha1, expected);
      }});
    stored.checks.push_back(position->second);
  }
  const std::uint64_t offset = number_in(entries, "offset").value_or(0);
  if (const auto length = number_in(entries, "length")) size = length;
  const std::uint64_t length = size ? *size : open()->size() - std::min(offset, open()->size());
  return io::deferred(length, [open, offset, length] {
    const SourcePtr file = open();
    if (fits(offset, length, file->size())) return io::subrange(file, offset, length);
    throw Error(ErrorKind::invalid_file,
                fmt::format("its external data, {} bytes at offset {}, runs past the end at {}; an "
                            "incomplete download?",
                            length, offset, file->size()))
        .in_file(file->name());
  });
}

StoredTensor TensorReader::read_dense(const Field& proto) {
  Shape shape;
  std::uint64_t code = 0;
  std::optional<Field> raw;
  std::vector<Field> typed;
  Entries external;
  Attributes attributes;
  StoredTensor stored{text_field(wire_, proto, tensor::name), Tensor::nested({})};
  const auto read_field = [&](const Field& field) {
    if (field.number == tensor::dims)
      add_lengths(wire_, field, shape);
    else if (field.number == tensor::data_type)
      code = field.value;
    else if (field.number == tensor::segment)
      fail(ErrorKind::unsupported,
           "it is a sequence, an optional or one segment, not a whole tensor");
    else if (field.number == tensor::raw_data)
      raw = field;
    else if (field.number == tensor::doc_string && field.size() != 0)
      attributes.set("doc_string", wire_.text(field));
    else if (field.number == tensor::external_data)
      external.insert(read_entry(wire_, field));
    else if (field.number == tensor::data_location)
      stored.is_external = field.value == 1;
    else if (is_data_field(field.number))
      typed.push_back(field);
  };
  const auto describe = [&] {
    wire_.for_each(proto, read_field);
    const auto* type = std::ranges::find(element_types, code, &ElementType::code);
    Part part{.dtype = type != element_types.end() ? type->dtype : DType::opaque};
    if (part.dtype == DType::string && (stored.is_external || (raw && raw->size() != 0)))
      reject("strings must be in string_data");
    if (stored.is_external) {
      part.source = external_data(external,
                                  is_numeric(part.dtype)
                                      ? std::optional(packed_size(part.dtype, element_count(shape)))
                                      : std::nullopt,
                                  stored);
    } else if (raw && part.dtype != DType::string) {
      part.source = io::subrange(wire_.source(), raw->content, raw->size());
    } else if (part.dtype == DType::opaque) {
      part.source = io::subrange(wire_.source(), proto.content, proto.size());
    } else {
      std::erase_if(typed, [&](const Field& field) { return field.number != type->typed_field; });
      part = read_typed(typed, *type);
    }
    if (part.dtype == DType::opaque) {
      part.opaque = std::make_shared<OpaqueType>(
          std::string(format_id),
          fmt::format("{}{}", code, raw || stored.is_external ? "" : " in a TensorProto"));
    }
    check_count(part, shape);
    stored.tensor = Tensor(std::move(shape), std::move(part), std::move(attributes));
  };
  if (stored.name.empty())
    describe();
  else
    in_tensor(stored.name, describe);
  return stored;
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
  if (!values || !indices) reject("a sparse tensor needs values and indices");
  StoredTensor stored = *values;
  stored.is_external |= indices->is_external;
  stored.checks.insert(stored.checks.end(), indices->checks.begin(), indices->checks.end());
  const Tensor& given = indices->tensor;
  stored.tensor = in_tensor(stored.name, [&] {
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
