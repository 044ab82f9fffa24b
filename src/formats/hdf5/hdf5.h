/// HDF5: a graph of groups, whose links lead to datasets. Also the weights in a Keras archive.
#pragma once

#include "formats/format.h"

namespace tenfold::formats::hdf5 {

bool detect(const InputFile& file);
Archive read(const InputFile& file);
std::optional<Objection> objection_to(std::string_view name, const Tensor& tensor);
FilePlan plan(const Archive& archive, const OutputFile& file);

}  // namespace tenfold::formats::hdf5
