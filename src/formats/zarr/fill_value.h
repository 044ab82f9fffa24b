#pragma once

#include "formats/zarr/metadata.h"

namespace tenfold::formats::zarr {

/// The little-endian element that an array's `fill_value` stands for. It is empty, for zeros, if
/// there is no value.
Buffer parse_fill_value(const Value* value, const ElementType& type);

}  // namespace tenfold::formats::zarr
