#pragma once

#include <tenfold/convert.h>
#include <tenfold/save.h>

#include <memory>
#include <span>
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
  /// The file that is appended to, if any.
  SourcePtr previous{};
  /// The file to open, with any others as its sidecars.
  formats::FilePlan root{};
  SavePlan summary;
};

/// Runs the passes, and has the format lay the files out. Unless it is a dry run, it also checks
/// the source's checksums that no single tensor has, since writing would not.
Plan make_plan(Archive archive, const Target& target, const SaveOptions& options,
               std::span<const TensorType> types, bool dry_run);

}  // namespace tenfold::saving
