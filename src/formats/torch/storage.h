/// The bytes that a tensor is a view of, and the documents that refer to them.
#pragma once

#include <tenfold/tensor.h>

#include <functional>
#include <memory>
#include <optional>
#include <span>
#include <string_view>

#include "codecs/pickle.h"
#include "formats/torch/spec.h"

namespace tenfold::formats::torch {

namespace pickle = codecs::pickle;

/// A flat run of elements outside the pickle. A tensor is a view of one.
struct Storage {
  SourcePtr bytes;
  /// The element type: uint8 for an untyped storage, and null if the storage's class is unknown.
  const Type* type = nullptr;
  /// Without its module, as in "FloatStorage".
  std::string class_name{};
  bool big_endian = false;

  /// A storage with no bytes yet, of a class such as `torch.FloatStorage`.
  static Storage of_class(const pickle::Object& storage_class);
  /// The size of so many elements. Throws if the class is unknown.
  std::uint64_t bytes_in(std::int64_t count) const;
  /// Sets `bytes` to the elements that follow their count at `position`, as the layouts before the
  /// zip store them, and moves `position` past them.
  void read_counted(const SourcePtr& source, std::uint64_t& position);
};

/// A pickle, with the storages that it refers to.
struct Document {
  std::unique_ptr<const pickle::Pickle> pickle;
  /// Returns the storage that a persistent id names. Throws if the file lacks it. Empty for a plain
  /// pickle.
  std::function<Storage(const pickle::Object& id)> storage;
  /// Only for the tar layout, whose ids also name tensors: that tensor, if the id is one's.
  std::function<std::optional<Tensor>(const pickle::Object& id)> tensor{};
  /// The imports of the pickles that lie before and after this one in its file.
  std::set<std::string> other_imports{};
};

/// The layouts before the zip keep a module's class outside the pickle, with its source text. This
/// returns the class that such a reference stands for, and null for any other object.
const pickle::Object* referenced_class(const pickle::Object& object);

/// Returns a part of this type, with no source yet. If `type` is null or has no dtype of ours, the
/// part is opaque and its type is called `name`.
Part part_of(const Type* type, std::string_view name);

/// torch counts a pair of float4 values as one element, so the last axis is doubled.
Shape logical_shape(Shape shape, DType dtype);

/// Gives `part` the row-major, little-endian bytes of a view of the storage. `offset` and `strides`
/// count elements.
Part view_of(const Storage& storage, Part part, std::int64_t offset, const Shape& shape,
             Strides strides);

/// A tensor from torch's meta device.
Tensor without_data(Part part, Shape shape);

}  // namespace tenfold::formats::torch
