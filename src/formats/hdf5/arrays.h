/// The fixed array and the extensible array, which index a dataset's chunks by position.
#pragma once

#include <cstdint>
#include <functional>

#include "formats/hdf5/reader.h"

namespace tenfold::formats::hdf5 {

/// Called for each element of the blocks and pages that have been written.
using VisitElement = std::function<void(std::uint64_t position, Fields& element)>;

/// Visits the elements of the fixed array whose header is at `header`, in order of position.
void walk_fixed_array(Reader& reader, Address header, const VisitElement& visit);
/// Visits the elements of the extensible array whose header is at `header`, in order of position.
void walk_extensible_array(Reader& reader, Address header, const VisitElement& visit);

}  // namespace tenfold::formats::hdf5
