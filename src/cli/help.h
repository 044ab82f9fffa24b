#pragma once

#include <string>
#include <vector>

#include "cli/completion.h"

namespace tenfold::cli {

/// What --help prints for one command: its flags by purpose, and then its examples.
std::string help_for(const Usage& usage);

/// What --help prints without a command.
std::string help_for_all(const std::vector<Usage>& commands);

}  // namespace tenfold::cli
