/// Choosing and changing the names of several archives at once.
#pragma once

#include <tenfold/archive.h>
#include <tenfold/execution.h>

#include <span>
#include <string>
#include <vector>

namespace tenfold::passes {

/// As `select`, but a pattern need match in only one of them.
void select_in_each(std::span<Archive> archives, const std::vector<std::string>& include,
                    const std::vector<std::string>& exclude);

/// Applies each "REGEX=TEXT" in turn to the names, in aliases, groups and a checkpoint's tree too.
/// One that matches nothing gets a warning.
void rename(std::span<Archive> archives, const std::vector<std::string>& rules,
            const Execution& execution);

}  // namespace tenfold::passes
