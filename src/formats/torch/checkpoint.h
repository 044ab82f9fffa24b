#pragma once

#include "formats/format.h"

namespace tenfold::formats::torch {

/// Whether the file is a pickled object in one of torch's layouts, or a plain pickle.
bool is_checkpoint(const InputFile& file);
Archive read_checkpoint(const InputFile& file);

}  // namespace tenfold::formats::torch
