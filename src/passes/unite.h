#pragma once

#include <tenfold/archive.h>

#include <vector>

#include "passes/pass.h"

namespace tenfold::passes {

/// One archive with the tensors, metadata, trees and ties of all. Throws if a name comes twice.
/// Where other values differ, the first source's are kept.
Archive unite(std::vector<Archive> sources, Losses& losses);

}  // namespace tenfold::passes
