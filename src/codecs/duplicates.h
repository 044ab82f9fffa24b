#pragma once

#include <cstddef>
#include <span>
#include <vector>

#include "io/read.h"

namespace tenfold::codecs {

/// Returns, for each input, the position of the first input with the same bytes, which may be
/// itself. Inputs that differ early on, as trained weights do, cost one short read at most.
std::vector<std::size_t> first_of_same_bytes(std::span<const io::Input> inputs);

}  // namespace tenfold::codecs
