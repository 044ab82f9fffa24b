// A dataset's header gives its shape (the dataspace), its type (the datatype) and its layout. The
// layout says where the elements are: in the header itself (compact), in one range of the file
// (contiguous), or in chunks. Each layout becomes a source of the stored bytes in row-major order,
// in which anything that was never written reads as the fill value.
#include "formats/hdf5/dataset.h"

#include <algorithm>

#include "core/checked.h"
#include "core/dtype.h"
#include "core/shape.h"
#include "formats/hdf5/chunked.h"
#include "formats/hdf5/elements.h"
#include "formats/hdf5/sequences.h"
#include "io/deferred.h"
#include "io/repeated.h"
#include "io/source.h"
#include "io/unreadable.h"

namespace tenfold::formats::hdf5 {
namespace {

/// Keras stores bfloat16 as an opaque type, and names it in an attribute. This sets the dtype and
/// removes the attribute, which would be wrong after a cast.
void recognise_bfloat16(Datatype& type, Attributes& attributes) {
  if (type.type_class != TypeClass::opaque || type.item_size != 2) return;
  const Value* note = attributes.find(keras_dtype_key);
  if (note == nullptr || *note != to_string(DType::bfloat16)) return;
  type.dtype = DType::bfloat16;
  attributes.erase(keras_dtype_key);
}

void add_enum_members(const Datatype& type, Attributes& attributes) {
  if (type.enum_names.empty() || !is_numeric(type.dtype)) return;
  // The dataset's own attributes of these names come first.
  if (attributes.find("enum_names") != nullptr || attributes.find("enum_values") != nullptr) return;
  const Tensor values(
      {type.enum_names.size()},
      Part{.dtype = type.dtype,
           .source = numbers(type, make_source({bytes_of(type.enum_values), nullptr}))});
  const auto as_list = [](const auto& items) { return Value::Array(items.begin(), items.end()); };
  attributes.set("enum_names", as_list(type.enum_names));
  attributes.set("enum_values", type.dtype == DType::uint64
                                    ? as_list(values.to_vector<std::uint64_t>())
                                    : as_list(values.to_vector<std::int64_t>()));
}

bool is_virtual(HeaderReader& reader, const ObjectHeader& header) {
  const Message* message = header.find(MessageType::layout);
  if (message == nullptr) return false;
  Fields layout = reader.open(*message, "its data layout");
  return layout.u8() >= 3 && layout.read<LayoutClass>() == LayoutClass::virtual_;
}

}  // namespace

struct DatasetReader::Elements {
  const Dataspace& space;
  std::uint64_t element_size;
  /// The bytes in all the elements together.
  std::uint64_t size;
};

Tensor DatasetReader::read(const ObjectHeader& header, Attributes attributes) {
  const Dataspace space =
      parse_dataspace(reader_.open(header, MessageType::dataspace, "its dataspace"));
  Datatype type{.name = "unknown"};
  std::uint64_t size = 0;
  SourcePtr source;
  try {
    type =
        parse_datatype(reader_.open(header, MessageType::datatype, "its datatype"), file_->limits);
    size = element_count({element_count(space.shape), type.element_size});
    // A virtual dataset's shape follows from its sources, so it may only seem empty.
    source = size == 0 && !is_virtual(reader_, header)
                 ? make_source({})
                 : stored(header, {space, type.element_size, size});
  } catch (const Error& error) {
    if (error.kind() != ErrorKind::unsupported) throw;
    if (size == 0) type = {.name = "unknown"};
    // Without a type the size is unknown, but the source needs at least one byte for a read to
    // fail.
    source = io::unreadable(std::max<std::uint64_t>(size, 1), error.message());
  }
  if (type.base) return nested(space, type, source, std::move(attributes));
  if (type.matlab_dtype != DType::opaque) type.dtype = type.matlab_dtype;
  if (type.type_class == TypeClass::string) notes_.has_fixed_strings = true;
  if (space.maximum != space.shape) notes_.has_growing_axes = true;
  recognise_bfloat16(type, attributes);
  add_enum_members(type, attributes);
  return {item_shape(space, type), to_part(file_, type, std::move(source)), std::move(attributes)};
}

Tensor DatasetReader::nested(const Dataspace& space, const Datatype& type, const SourcePtr& stored,
                             Attributes attributes) {
  const Shape shape = item_shape(space, type);
  try {
    std::vector<Tensor> rows = read_sequences(file_, reader_, type, *stored);
    if (shape.size() != 1) attributes.set("shape", Value::Array(shape.begin(), shape.end()));
    return Tensor::nested(std::move(rows), std::move(attributes));
  } catch (const Error& error) {
    if (error.kind() != ErrorKind::unsupported && error.kind() != ErrorKind::invalid_file) throw;
    Part part = to_part(file_, type, stored);
    part.source = io::deferred(stored->size(), [error]() -> SourcePtr { throw error; });
    return {shape, std::move(part), std::move(attributes)};
  }
}

SourcePtr DatasetReader::stored(const ObjectHeader& header, const Elements& elements) {
  if (header.find(MessageType::external_files) != nullptr)
    fail(ErrorKind::unsupported, "its data is in external files, which Tenfold does not open");
  Fields layout = reader_.open(header, MessageType::layout, "its data layout");
  const std::uint64_t version = layout.version(1, 5);
  // The first two versions give every class a shape, and put its rank before the class.
  const bool is_old = version < 3;
  Fields rest = layout;
  const std::uint64_t old_rank = is_old ? rest.u8() : 0;
  const auto layout_class = rest.read<LayoutClass>();
  if (is_old) rest.take(5);
  const auto require_size = [&](std::uint64_t size) {
    if (size < elements.size)
      reject("its shape needs {} bytes, but {} are stored", elements.size, size);
  };

  switch (layout_class) {
    case LayoutClass::compact:
      rest.take(4 * old_rank);
      require_size(is_old ? rest.u32() : rest.u16());
      return make_source(Buffer::copy_of(rest.take(elements.size)));
    case LayoutClass::contiguous: {
      const Address address = rest.address();
      if (address == undefined) return unwritten(header, elements);
      if (!is_old) require_size(rest.length());
      file_->require(address, elements.size, "its data");
      return io::subrange(file_->source, address, elements.size);
    }
    case LayoutClass::chunked:
      return stored_in_chunks(header, elements, is_old ? layout : rest, version);
    case LayoutClass::virtual_:
      fail(ErrorKind::unsupported,
           "it is a virtual dataset, made of others that Tenfold does not follow; open those");
  }
  fail(ErrorKind::unsupported, "its data layout is of the unknown class {}",
       static_cast<int>(layout_class));
}

SourcePtr DatasetReader::stored_in_chunks(const ObjectHeader& header, const Elements& elements,
                                          Fields& layout, std::uint64_t version) {
  const Message* filters = header.find(MessageType::filter_pipeline);
  Chunking chunking{
      elements.space, elements.element_size,
      filters != nullptr ? Pipeline(reader_.open(*filters, "its filter pipeline")) : Pipeline()};
  parse_chunking(layout, version, chunking);
  if (const auto obstacle = chunking.pipeline.obstacle())
    throw Error(ErrorKind::unsupported, *obstacle);
  return chunked(file_, cache_, chunking, unwritten(header, elements));
}

SourcePtr DatasetReader::unwritten(const ObjectHeader& header, const Elements& elements) {
  constexpr std::string_view what = "its fill value";
  constexpr unsigned defined_flag = 0x20;
  const auto value_in = [&](Fields& fields) {
    const std::uint64_t size = fields.u32();
    if (size != 0 && size != elements.element_size)
      reject("{} has {} bytes, but an element has {}", what, size, elements.element_size);
    return Buffer::copy_of(fields.take(size));
  };
  Buffer value;
  if (const Message* message = header.find(MessageType::fill_value)) {
    Fields fields = reader_.open(*message, what);
    const bool has_flags = fields.version(1, 3) == 3;
    if (!has_flags) fields.take(2);  // When space is allocated and filled.
    if ((fields.u8() & (has_flags ? defined_flag : 0xff)) != 0) value = value_in(fields);
  } else if (const Message* old = header.find(MessageType::old_fill_value)) {
    Fields fields = reader_.open(*old, what);
    value = value_in(fields);
  }
  return io::repeated(std::move(value), elements.size);
}

}  // namespace tenfold::formats::hdf5
