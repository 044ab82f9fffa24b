#pragma once

#include <tenfold/archive.h>
#include <tenfold/open.h>

#include "formats/format.h"

namespace tenfold::opening {

/// The model that an index.json describes.
Archive read_set(const formats::InputFile& file, const OpenOptions& options);

}  // namespace tenfold::opening
