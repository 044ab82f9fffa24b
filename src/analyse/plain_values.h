/// Compares what two archives hold besides their tensors.
#pragma once

#include <tenfold/archive.h>

#include <string>
#include <vector>

namespace tenfold::analyse {

/// The paths, such as "optimizer.lr", of the plain values in the trees that differ, sorted.
std::vector<std::string> different_values(const Archive& a, const Archive& b);
/// The metadata keys that differ, sorted. The widths of numbers do not count.
std::vector<std::string> different_metadata(const Archive& a, const Archive& b);

}  // namespace tenfold::analyse
