#pragma once

#include <tenfold/tensor.h>

#include <memory>

#include "formats/hdf5/datatype.h"
#include "formats/hdf5/object_header.h"
#include "io/chunk_cache.h"
#include "model/payload.h"

namespace tenfold::formats::hdf5 {

/// The payload of an archive that was read from HDF5. It says what a rewrite will not keep.
struct Notes final : Payload {
  bool has_fixed_strings = false;
  bool has_growing_axes = false;
  bool has_user_block = false;
};

/// Turns the datasets of one file into tensors. A dataset whose type or storage is unsupported
/// still becomes a tensor, which throws when its data is read.
class DatasetReader {
 public:
  DatasetReader(std::shared_ptr<const File> file, HeaderReader& reader,
                std::shared_ptr<io::ChunkCache> cache, Notes& notes)
      : file_(std::move(file)), reader_(reader), cache_(std::move(cache)), notes_(notes) {}

  static bool is_dataset(const ObjectHeader& header) {
    return header.find(MessageType::layout) != nullptr;
  }

  /// Returns the dataset's tensor, with `attributes` attached. An enum type adds the attributes
  /// `enum_names` and `enum_values`.
  Tensor read(const ObjectHeader& header, Attributes attributes);

 private:
  struct Elements;

  /// For rows of varying length. Unless they lie along one axis, the attribute `shape` has their
  /// axes.
  Tensor nested(const Dataspace& space, const Datatype& type, const SourcePtr& stored,
                Attributes attributes);
  SourcePtr stored(const ObjectHeader& header, const Elements& elements);
  SourcePtr stored_in_chunks(const ObjectHeader& header, const Elements& elements, Fields& layout,
                             std::uint64_t version);
  SourcePtr unwritten(const ObjectHeader& header, const Elements& elements);

  std::shared_ptr<const File> file_;
  HeaderReader& reader_;
  std::shared_ptr<io::ChunkCache> cache_;
  Notes& notes_;
};

}  // namespace tenfold::formats::hdf5
