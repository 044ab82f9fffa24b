#pragma once

#include <tenfold/convert.h>

#include <string>
#include <vector>

namespace tenfold {

/// What the options say about opening a source.
OpenOptions reading_options(const ConvertOptions& options);

/// Opens each source that is not open yet, and takes the branch that the options select.
std::vector<Archive> open_sources(std::vector<Source> sources, const ConvertOptions& options);

/// Whether the options choose or rename tensors.
bool has_name_edits(const ConvertOptions& options);

/// Applies the patterns and the renames to each source.
void edit_names(std::vector<Archive>& sources, const ConvertOptions& options);

/// Runs the passes that the options ask for, and gives the one archive to save. `format` is the id
/// of the format that it is for, or empty.
Archive apply_edits(std::vector<Archive> sources, const std::string& format,
                    const ConvertOptions& options);

}  // namespace tenfold
