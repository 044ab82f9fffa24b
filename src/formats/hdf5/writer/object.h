/// The headers of groups and datasets, in the format of HDF5 1.8. They track the order of their
/// links and attributes.
#pragma once

#include <tenfold/shape.h>

#include <cstdint>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "formats/hdf5/image.h"

namespace tenfold::formats::hdf5 {

/// The most bytes in a message of an object header, whose size field has 16 bits.
constexpr std::uint64_t largest_message = 0xffff;

/// Encoded link or attribute messages in creation order; `names[i]` is the name in `bodies[i]`.
struct NamedMessages {
  std::vector<std::string_view> names{};
  std::vector<std::string> bodies{};
};

struct HardLink {
  std::string_view name;
  Address target;
};

/// What a dataset's object header says.
struct DatasetRecord {
  Shape shape;
  /// The encoded datatype message.
  std::string type;
  std::uint64_t item_size = 0;
  /// The bytes in all the items, before any compression.
  std::uint64_t size = 0;
  /// Empty for contiguous data. Chunks are shuffled and deflated.
  Shape chunk_shape{};
  /// The address of the data, or of the index of its chunks.
  Address data = undefined;
  /// How many hard links lead to the dataset.
  std::uint64_t link_count = 0;
  NamedMessages attributes{};
};

/// Appends a dataset's header and any dense storage to `image`, and returns the header's address.
Address place_dataset(Image& image, const DatasetRecord& dataset);
/// Appends a group's header and any dense storage to `image`, and returns the header's address.
Address place_group(Image& image, std::span<const HardLink> links, const NamedMessages& attributes);

}  // namespace tenfold::formats::hdf5
