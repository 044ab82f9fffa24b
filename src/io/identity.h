/// Telling that two sources hold the same bytes, without reading them.
///
/// Stored bytes are known by their origin and offset. Computed bytes are known by the operation and
/// the identities of its inputs, so two casts of one range of a file are the same although they are
/// two objects. Ties, `Tensor::location` and private mappings all follow from this.
#pragma once

#include <tenfold/byte_source.h>

#include <cstddef>
#include <cstdint>
#include <string>
#include <vector>

namespace tenfold {
namespace io {

/// What a transform does to its inputs. Equal operations on the same inputs give the same bytes.
struct Operation {
  /// Each parameter is an integer or an enum.
  template <class... Numbers>
  explicit Operation(std::string_view what, Numbers... numbers)
      : name(what), parameters{static_cast<std::uint64_t>(numbers)...} {}

  /// The same with more parameters, such as the lengths of a shape.
  Operation with(const std::vector<std::uint64_t>& more) && {
    parameters.insert(parameters.end(), more.begin(), more.end());
    return std::move(*this);
  }

  bool operator==(const Operation& other) const = default;

  std::string name;
  std::vector<std::uint64_t> parameters;
};

}  // namespace io

/// It points into its source, and is valid for as long as that lives. Identities are compared for
/// sources of one size.
struct ByteSource::Identity {
  /// The source that stores or computes the bytes; null for memory, where `offset` is the address.
  const ByteSource* origin = nullptr;
  std::uint64_t offset = 0;
  /// How the origin computes its bytes from its `inputs()`; null if it stores them.
  const io::Operation* operation = nullptr;
  /// Tells apart tensors that share bytes only because a file stores equal bytes once.
  const void* owner = nullptr;

  /// Whether both are the same bytes, whoever owns them.
  bool has_bytes_of(const Identity& other) const;
  /// Equal where `has_bytes_of` holds.
  std::size_t hash() const;

  /// The same bytes and the same owner, which is what makes a tie.
  bool operator==(const Identity& other) const {
    return owner == other.owner && has_bytes_of(other);
  }
};

}  // namespace tenfold
