/// transformers renames some weights as it loads a file, and names them back as it saves. An
/// adapter and a training checkpoint have the names in memory, and a published model those in
/// files.
#pragma once

#include <string>

namespace tenfold::passes {

/// Changes the parts of a name that are known to differ, but for its prefix.
std::string name_in_memory(std::string name);

}  // namespace tenfold::passes
