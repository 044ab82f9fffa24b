#pragma once

#include <optional>

#include "formats/format.h"

namespace tenfold::formats::numpy {

/// `np.save` stores a dict or a list of arrays as a pickled array of objects. This returns the
/// tensors in such an array, with their tree. It returns nothing for any other array, and for
/// objects that hold no tensor or cannot be read; those stay one opaque tensor.
std::optional<Archive> tensors_in_objects(const Tensor& array, const InputFile& file);

}  // namespace tenfold::formats::numpy
