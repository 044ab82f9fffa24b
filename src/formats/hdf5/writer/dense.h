/// Dense storage: links or attributes in a fractal heap, which B-trees index.
#pragma once

#include <cstdint>
#include <span>
#include <string>
#include <vector>

#include "formats/hdf5/image.h"

namespace tenfold::formats::hdf5 {

struct PlacedHeap {
  Address header;
  /// The heap ID of each object, in the order in which the objects were given.
  std::vector<std::string> ids;
};

/// Appends a fractal heap of `objects` to `image`. Each heap ID has `id_size` bytes.
PlacedHeap place_fractal_heap(Image& image, std::span<const std::string> objects,
                              std::uint64_t id_size);

/// Appends a version 2 B-tree to `image`, and returns the address of its header. There must be at
/// least one record, and the records must be sorted and all of one size.
Address place_btree2(Image& image, RecordType type, std::span<const std::string> records);

}  // namespace tenfold::formats::hdf5
