#pragma once

#include "formats/format.h"

namespace tenfold::opening {

/// Throws for a file that no format recognised, saying what it is instead where that can be told.
[[noreturn]] void reject_unrecognised(const formats::InputFile& file);

}  // namespace tenfold::opening
