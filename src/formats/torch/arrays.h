/// The NumPy arrays and byte strings that are stored inside a pickle, and not in a storage.
#pragma once

#include <tenfold/tensor.h>

#include <optional>
#include <span>

#include "codecs/pickle.h"

namespace tenfold::formats::torch {

/// The content of a bytes or bytearray object; null for any other. If the bytes are encoded as text
/// and `size` is not given, this reads the text to count them.
SourcePtr source_in(const codecs::pickle::Object& given, const codecs::pickle::Pickle& pickle,
                    std::optional<std::uint64_t> size = {});

/// Reads a bytes or bytearray object, however its protocol encodes it. Returns nullopt for any
/// other object.
std::optional<Value::Bytes> bytes_in(const codecs::pickle::Object& object,
                                     const codecs::pickle::Pickle& pickle);

/// Whether the object is a NumPy or JAX array.
bool is_array(const codecs::pickle::Object& object);

struct ObjectArray {
  Shape shape;
  /// In row-major order.
  std::span<const codecs::pickle::Object* const> items;
};

/// Returns the items of a NumPy array of Python objects, and nullopt for any other object.
std::optional<ObjectArray> objects_in(const codecs::pickle::Object& object);

/// Returns an object that `is_array` as a tensor that reads from the pickle. Returns nullopt for an
/// array of Python objects.
std::optional<Tensor> array_in(const codecs::pickle::Object& object,
                               const codecs::pickle::Pickle& pickle);

/// Returns a NumPy scalar as a boolean, integer, real, string or bytes. Returns nullopt for any
/// other object, and for a scalar of another type, such as a complex one.
std::optional<Value> scalar_in(const codecs::pickle::Object& object,
                               const codecs::pickle::Pickle& pickle);

}  // namespace tenfold::formats::torch
