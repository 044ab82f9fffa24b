#pragma once

#include <tenfold/save.h>

#include <deque>
#include <string>
#include <vector>

#include "formats/format.h"
#include "save/target.h"

namespace tenfold::saving {

/// A save that is worked out and ready to be written.
struct Plan {
  /// The tensors after casts, split if they go under an index. The layouts point into these.
  std::unique_ptr<std::deque<Archive>> contents{};
  /// The file to open, with any others as its sidecars.
  formats::FilePlan root{};
  SavePlan summary;
};

/// The tensor as the options would have it saved.
Tensor prepare_tensor(const Tensor& tensor, const SaveOptions& options);

/// Throws if the format cannot hold some of the tensors, naming them and what would help.
void raise_objections(const Archive& archive, const formats::Format& format);

/// The plan of a dry run has sizes and offsets, but not the checksums that would be written.
Plan make_plan(const Archive& archive, const Target& target, const SaveOptions& options,
               bool dry_run);

}  // namespace tenfold::saving
