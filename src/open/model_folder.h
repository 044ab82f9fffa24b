#pragma once

#include <string>
#include <vector>

#include "io/resolver.h"

namespace tenfold::opening {

/// The names that a model in a folder usually has, best first.
std::vector<std::string> conventional_names();

/// The name of the file that stands for the model in a folder: one with a conventional name, or
/// else the only index, or else the only tensor file. Throws if there is none, or a choice.
std::string model_in_folder(const io::Resolver& folder);

}  // namespace tenfold::opening
