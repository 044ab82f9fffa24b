#pragma once

#include <memory>
#include <string>
#include <vector>

#include "formats/format.h"
#include "formats/hdf5/dataset.h"
#include "formats/hdf5/reader.h"

namespace tenfold::formats::hdf5 {

/// Returns the datasets of `file` as tensors named by their paths, and the groups' attributes as
/// metadata. Records in `payload` the groups that are empty or have attributes, for the writer.
Archive read_hierarchy(const InputFile& input, File file, Notes& payload);

}  // namespace tenfold::formats::hdf5
