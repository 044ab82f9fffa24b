/// NumPy's names for element types.
#pragma once

#include <tenfold/dtype.h>
#include <tenfold/shape.h>
#include <tenfold/value.h>

#include <cstdint>
#include <optional>
#include <string>

namespace tenfold {

/// What a NumPy type description says about the elements.
struct Descr {
  /// `opaque` for records, times, long doubles and whatever else has no dtype.
  DType dtype = DType::opaque;
  /// In bytes. Nullopt for Python objects, which are stored as a pickle, and for unknown types.
  std::optional<std::uint64_t> item_size{};
  bool big_endian = false;
  /// For strings: bytes, not UTF-32.
  bool binary = false;
};

/// Parses a type string such as "<f4", or the list of fields of a record type. An unknown type
/// string gives `opaque`; a value of any other form is rejected.
Descr parse_descr(const Value& descr);

/// Converts a tuple of axis lengths to a shape. Rejects any other value.
Shape parse_numpy_shape(const Value& shape);

/// Returns the little-endian type string of a numeric type, as in "<f4", or nullopt if NumPy has no
/// such numeric type.
std::optional<std::string> numpy_type_string(DType dtype);

/// In the name of another format's opaque type, this comes before NumPy's description of it, which
/// goes on up to any " #".
constexpr std::string_view descr_marker = " as NumPy's ";

/// The description in such a name, if it has one.
std::optional<std::string> descr_in_name(std::string_view name);

}  // namespace tenfold
