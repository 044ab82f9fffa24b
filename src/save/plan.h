#pragma once

#include <tenfold/save.h>

#include <memory>
#include <string>
#include <vector>

#include "formats/format.h"
#include "save/target.h"

namespace tenfold::saving {

/// A save that is worked out and ready to be written.
struct Plan {
  /// The tensors as they are written, and the same in shards if they go under an index. The files'
  /// plans point into these.
  std::unique_ptr<Archive> whole{};
  std::vector<Archive> shards{};
  /// The file to open, with any others as its sidecars.
  formats::FilePlan root{};
  SavePlan summary;
};

/// The plan of a dry run has sizes and offsets, but not the checksums that would be written.
Plan make_plan(Archive archive, const Target& target, const SaveOptions& options, bool dry_run);

}  // namespace tenfold::saving
