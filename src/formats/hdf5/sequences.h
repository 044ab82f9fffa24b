#pragma once

#include <tenfold/tensor.h>

#include <memory>
#include <vector>

#include "formats/hdf5/datatype.h"
#include "formats/hdf5/reader.h"

namespace tenfold::formats::hdf5 {

/// Returns a tensor for each row of a dataset of variable-length sequences. This reads `stored`,
/// which has each row's length and place, and charges `reader` for the rows. Their values are read
/// when they are wanted.
std::vector<Tensor> read_sequences(const std::shared_ptr<const File>& file, Reader& reader,
                                   const Datatype& type, const ByteSource& stored);

}  // namespace tenfold::formats::hdf5
