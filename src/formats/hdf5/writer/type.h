/// Datatype and dataspace messages, as h5py and Keras would write them.
#pragma once

#include <tenfold/tensor.h>

#include <cstdint>
#include <optional>
#include <string>

namespace tenfold::formats::hdf5 {

/// HDF5's limit on the rank of a dataspace.
constexpr std::uint64_t most_axes = 32;

/// Returns the message for a numeric dtype, or nullopt if HDF5 lacks the type or its readers would
/// decode it to other values.
std::optional<std::string> encode_number_type(DType dtype);
/// Returns the message for variable-length strings, marked as ASCII if `binary` and else as UTF-8.
std::string encode_string_type(bool binary);
/// Returns the message for an opaque type of `size` bytes.
std::string encode_bytes_type(std::uint64_t size);
/// Returns the datatype message for a dense tensor, or nullopt if its type cannot be written.
std::optional<std::string> encode_type_of(const Tensor& tensor);

/// Returns the message for a shape that cannot grow. An empty shape is a scalar.
std::string encode_dataspace(const Shape& shape);
/// Returns the message for a dataspace with no elements, which is how a null value is stored.
std::string encode_null_dataspace();

}  // namespace tenfold::formats::hdf5
