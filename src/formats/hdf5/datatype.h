/// Parses datatype and dataspace messages into Tenfold's dtypes and shapes.
#pragma once

#include <tenfold/tensor.h>

#include <cstdint>
#include <memory>
#include <optional>
#include <string>

#include "formats/hdf5/reader.h"

namespace tenfold::formats::hdf5 {

/// The type of a dataset's or attribute's elements. An element is one item or, for an array type,
/// an array of items. Every field before `axes` describes the item.
struct Datatype {
  /// How a fixed-length string marks its end: with one NUL, or by trailing NULs or spaces.
  enum class Padding : std::uint8_t { terminated, nuls, spaces };

  TypeClass type_class = TypeClass::opaque;
  /// `opaque` if no dtype matches.
  DType dtype = DType::opaque;
  std::uint64_t item_size = 0;
  /// A description for people to read.
  std::string name{};
  bool big_endian = false;
  /// An integer, bit field or enum uses `precision` bits, starting `bit_offset` bits above its
  /// least significant one. Both are zero for other types, and for an enum that is read as bool.
  std::uint64_t bit_offset = 0;
  std::uint64_t precision = 0;
  /// For an enum: the names of its members.
  std::vector<std::string> enum_names{};
  /// For an enum: the values of its members, end to end, as they are stored.
  std::string enum_values{};
  /// For a string: true if its character set is ASCII rather than UTF-8, so it is read as bytes.
  bool binary = false;
  Padding padding = Padding::terminated;
  /// False if an item holds addresses, which mean nothing outside its file.
  bool self_contained = true;
  /// For a self-contained opaque item: its datatype message, so that it can be written again.
  /// Versions 4 and 5 are lowered to 3 unless the type uses the complex class.
  std::string message{};

  /// For a compound: NumPy's description of it, as in an npy header; empty if it has none.
  std::string numpy_descr{};
  /// For a compound of `real` and `imag`, as MATLAB writes them: the complex dtype that it is.
  DType matlab_dtype = DType::opaque;
  /// For a sequence of varying length: the type of its elements.
  std::shared_ptr<const Datatype> base{};

  /// The shape of an array type; empty for any other.
  Shape axes{};
  /// The bytes in a whole element.
  std::uint64_t element_size = 0;
};

/// Parses a datatype message. Throws `ErrorKind::unsupported` for an unknown class or version.
Datatype parse_datatype(Fields fields, const Limits& limits);

/// Describes a type that no dtype matches. The name ends with the datatype message in hex, if there
/// is one, so that the type survives conversion to another format and back.
OpaqueType to_opaque_type(const Datatype& type);
/// Recovers the datatype message from a result of `to_opaque_type`. Returns nullopt if the name
/// holds no valid message.
std::optional<std::string> message_of(const OpaqueType& type);

/// The shape of a dataset or attribute, in elements.
struct Dataspace {
  /// Empty for a scalar, and {0} for a null dataspace.
  Shape shape{};
  /// What each axis may grow to; `undefined` if there is no limit.
  Shape maximum{};
  /// A null dataspace has no elements and, in the file, no shape.
  bool is_null = false;
};

Dataspace parse_dataspace(Fields fields);

/// Returns the tensor's shape: that of the dataspace, followed by the axes of an array type.
Shape item_shape(const Dataspace& space, const Datatype& type);

}  // namespace tenfold::formats::hdf5
