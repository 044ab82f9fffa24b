#pragma once

#include <tenfold/archive.h>

namespace tenfold::passes {

/// Makes the tensors of each recorded tie one tensor, for a format that stores a tie once. It
/// compares their bytes, and drops a record that is no longer true.
Archive restore_ties(Archive archive);

/// Makes every tensor separate.
Archive forget_ties(Archive archive);

}  // namespace tenfold::passes
