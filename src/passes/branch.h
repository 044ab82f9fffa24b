#pragma once

#include <tenfold/archive.h>

#include <string>

namespace tenfold::passes {

/// Keeps what lies under `branch` in the archive's names and tree, without that prefix. A dot or a
/// slash ends a part of a name. Throws if no tensor lies there.
Archive select_branch(Archive archive, std::string branch);

}  // namespace tenfold::passes
