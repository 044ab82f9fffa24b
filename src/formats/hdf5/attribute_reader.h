#pragma once

#include <tenfold/value.h>

#include <optional>
#include <string>
#include <vector>

#include "formats/hdf5/elements.h"
#include "formats/hdf5/global_heap.h"
#include "formats/hdf5/object_header.h"

namespace tenfold::formats::hdf5 {

struct Attribute {
  std::string name;
  /// Nullopt if the attribute's type is unsupported, or it is too large for a `Value`.
  std::optional<Value> value{};
  /// Zero if the object does not track the order of its attributes.
  std::uint64_t creation_order = 0;
};

/// Returns an object's attributes, in creation order if the object tracks it and otherwise by name.
std::vector<Attribute> read_attributes(HeaderReader& reader, GlobalHeap& heap,
                                       const ObjectHeader& header);

}  // namespace tenfold::formats::hdf5
