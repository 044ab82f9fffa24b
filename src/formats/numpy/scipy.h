/// The members that `scipy.sparse.save_npz` writes for one sparse array.
#pragma once

#include <optional>
#include <string>

#include "formats/format.h"

namespace tenfold::formats::numpy {

/// If `arrays` are exactly the members of such a file, returns an archive of one sparse tensor that
/// is named after the file; otherwise nullopt. This reads the indices, since SciPy allows unsorted
/// and duplicate entries, and so even the number of values depends on them.
std::optional<Archive> from_scipy(const Archive& arrays, const InputFile& file);

/// Whether SciPy's sparse arrays support this dtype.
bool scipy_has(DType dtype);

/// Returns the members to write for an archive of one sparse tensor. Reports a loss if the tensor
/// was read from another form, such as CSC.
Archive to_scipy(const Archive& archive, std::vector<std::string>& losses);

}  // namespace tenfold::formats::numpy
