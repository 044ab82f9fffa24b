#pragma once

#include <tenfold/archive.h>

#include "passes/renamer.h"

namespace tenfold::passes {

/// Renames the tensors, and with them their aliases, groups, ties and places in the tree. Throws if
/// two would get one name.
Archive rename(Archive archive, Renamer& renamer);

}  // namespace tenfold::passes
