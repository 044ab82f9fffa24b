#pragma once

#include <tenfold/tensor.h>

#include <cstdint>

namespace tenfold::formats::zt {

/// Returns the part's bytes as a source that throws on reading if a bool is not 0 or 1, or if the
/// bits after the last of `count` packed elements are not zero.
SourcePtr with_strict_bits(const Part& part, std::uint64_t count);

}  // namespace tenfold::formats::zt
