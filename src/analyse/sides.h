/// The two sides of a comparison, as wholes.
#pragma once

#include <tenfold/diff.h>

#include <array>

namespace tenfold::analyse {

/// The tensors to compare, after the options' patterns and renames.
std::array<Archive, 2> chosen_sides(const Archive& a, const Archive& b, const DiffOptions& options);

/// Works out `Diff::only_cast`. If the dtypes allow it, that reads the differing tensors again.
bool is_only_cast(const Diff& diff, const Execution& execution);

}  // namespace tenfold::analyse
