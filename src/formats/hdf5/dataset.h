#pragma once

#include <tenfold/tensor.h>

#include <memory>

#include "formats/hdf5/chunk_cache.h"
#include "formats/hdf5/object_header.h"

namespace tenfold::formats::hdf5 {

/// Turns the datasets of one file into tensors. A dataset whose type or storage is unsupported
/// still becomes a tensor, which throws when its data is read.
class DatasetReader {
 public:
  DatasetReader(std::shared_ptr<const File> file, HeaderReader& reader)
      : file_(std::move(file)), reader_(reader) {}

  static bool is_dataset(const ObjectHeader& header) {
    return header.find(MessageType::layout) != nullptr;
  }

  /// Returns the dataset's tensor, with `attributes` attached. An enum type adds the attributes
  /// `enum_names` and `enum_values`.
  Tensor read(const ObjectHeader& header, Attributes attributes);

 private:
  struct Elements;

  SourcePtr stored(const ObjectHeader& header, const Elements& elements);
  SourcePtr stored_in_chunks(const ObjectHeader& header, const Elements& elements, Fields& layout,
                             std::uint64_t version);
  SourcePtr unwritten(const ObjectHeader& header, const Elements& elements);

  std::shared_ptr<const File> file_;
  HeaderReader& reader_;
  std::shared_ptr<ChunkCache> cache_ = std::make_shared<ChunkCache>();
};

}  // namespace tenfold::formats::hdf5
