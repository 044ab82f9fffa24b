/// The NumPy arrays and byte strings that are stored inside a pickle, and not in a storage.
#pragma once

#include <tenfold/tensor.h>

#include <optional>

#include "codecs/pickle.h"

namespace tenfold::formats::torch {

/// Reads a bytes or bytearray object, however its protocol encodes it. Returns nullopt for any
/// other object.
std::optional<Value::Bytes> bytes_in(const codecs::pickle::Object& object,
                                     const codecs::pickle::Pickle& pickle);

/// Returns a NumPy array as a tensor that reads from the pickle. Returns nullopt for any other
/// object, and for an array of Python objects.
std::optional<Tensor> array_in(const codecs::pickle::Object& object,
                               const codecs::pickle::Pickle& pickle);

/// Returns a NumPy scalar as a boolean, integer, real, string or bytes. Returns nullopt for any
/// other object, and for a scalar of another type, such as a complex one.
std::optional<Value> scalar_in(const codecs::pickle::Object& object,
                               const codecs::pickle::Pickle& pickle);

}  // namespace tenfold::formats::torch
