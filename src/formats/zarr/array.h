/// An array's files as one lazy tensor.
#pragma once

#include <tenfold/tensor.h>

#include <memory>

#include "formats/zarr/metadata.h"
#include "stores/store.h"

namespace tenfold::formats::zarr {

/// Makes the tensors of one store. They share a cache of chunks, and a bound on open files.
class ArrayReader {
 public:
  ArrayReader();

  /// `folder` is the array's own. No chunk is read until it is needed.
  Tensor read(stores::StorePtr folder, ArrayMetadata metadata, Attributes attributes) const;

  struct Shared;

 private:
  std::shared_ptr<Shared> shared_;
};

}  // namespace tenfold::formats::zarr
