/// A compound type as a NumPy record type.
#pragma once

#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

#include "formats/hdf5/datatype.h"

namespace tenfold::formats::hdf5 {

struct CompoundMember {
  std::string_view name;
  std::uint64_t offset;
  Datatype type{};
  /// Whether it is an array in the way of version 1, which `type` does not show.
  bool has_old_axes = false;
};

/// Describes the stored bytes of a compound of `size` bytes as an npy header would. A member whose
/// bytes NumPy would read as another value is raw bytes there. Empty if NumPy cannot describe it.
std::string numpy_descr_of(std::vector<CompoundMember> members, std::uint64_t size);

}  // namespace tenfold::formats::hdf5
