/// Laying out one array of version 3.
#pragma once

#include "formats/format.h"

namespace tenfold::formats::zarr {

struct ArrayPlan {
  /// The fields of its zarr.json, but for the attributes.
  Value::Map description;
  /// The file of its elements, named from the array's folder. None if it has no elements.
  std::optional<FilePlan> data;
};

/// The entry outlives the plan.
ArrayPlan plan_array(const Archive::Entry& entry, bool compress);

}  // namespace tenfold::formats::zarr
