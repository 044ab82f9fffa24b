/// DTensors and ShardedTensors, of which each rank pickles only its own slices.
#pragma once

#include <string>
#include <vector>

#include "formats/torch/storage.h"

namespace tenfold::formats::torch {

struct RankSlices {
  struct Slice {
    Shape start;
    /// The path from the object to the tensor that holds the slice.
    std::string key;
    const pickle::Object* tensor;
  };

  Shape shape;
  std::uint64_t ranks;
  std::vector<Slice> slices;
};

bool is_sliced(const pickle::Object& call);
/// For an object that `is_sliced`. Throws if it is cut in a way that is not known here.
RankSlices slices_in(const pickle::Object& call);

}  // namespace tenfold::formats::torch
