#pragma once

#include <tenfold/convert.h>

#include <string>
#include <vector>

namespace tenfold {

/// Runs the passes that the options ask for, and gives the one archive to save. `format` is the id
/// of the format that it is for, or empty.
Archive apply_edits(std::vector<Archive> sources, const std::string& format,
                    const ConvertOptions& options);

}  // namespace tenfold
