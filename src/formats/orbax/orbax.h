/// Orbax, in which JAX programs save a tree of arrays.
#pragma once

#include "formats/format.h"

namespace tenfold::formats::orbax {

/// The folder is one tree's, or a step's with a folder for each of its items.
bool detect_folder(const stores::Store& folder);
Archive read_folder(const ReadContext& context);

}  // namespace tenfold::formats::orbax
