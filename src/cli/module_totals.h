#pragma once

#include <tenfold/diff.h>

#include <string>

namespace tenfold::cli {

/// A table of the differences, summed over the layers of each module. It is empty if that would say
/// no more than the table of tensors.
std::string module_totals(const Diff& diff);

}  // namespace tenfold::cli
