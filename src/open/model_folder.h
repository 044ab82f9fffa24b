#pragma once

#include <string>
#include <vector>

#include "stores/store.h"

namespace tenfold::opening {

/// The files that decide what a folder opens as, best first: those that mark a format that is a
/// folder, and then the names that a model usually has.
std::vector<std::string> names_that_folders_open_by();

/// The name of the file that stands for the model in a folder: one with a conventional name, or
/// else the only index, or else the only tensor file. Throws if there is none, or a choice.
std::string model_in_folder(const stores::Store& folder);

}  // namespace tenfold::opening
