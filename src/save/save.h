/// `tenfold::save` and its kin, for a caller that has no more use for its archive.
#pragma once

#include <tenfold/save.h>

namespace tenfold::saving {

/// Writes the archive to a path or a URL. A dry run only gives the plan.
SavePlan to_path(Archive archive, const std::filesystem::path& path, const SaveOptions& options,
                 bool dry_run);

/// The bytes of the one file that the archive becomes.
Buffer to_buffer(Archive archive, const SaveOptions& options);

}  // namespace tenfold::saving
