#pragma once

#include <functional>
#include <string>

#include "cli/commands.h"

namespace tenfold::cli {

/// What a command found in one source.
struct Finding {
  /// With --json, one object.
  std::string text;
  Exit status = Exit::ok;
  /// Whether --quiet leaves it out.
  bool is_only_success = false;
};

/// Runs a command on each source in turn. A failure in one is reported, and the rest still run.
/// With
/// --json, several sources give an array, and each object has its "path". Returns the worst status.
Exit for_each_source(const Arguments& arguments, Console& console,
                     const std::function<Finding(const std::string& source)>& look);

}  // namespace tenfold::cli
