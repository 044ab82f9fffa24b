#pragma once

#include <tenfold/save.h>

#include <deque>
#include <string>
#include <vector>

#include "formats/format.h"
#include "ops/target.h"

namespace tenfold::ops {

/// A save that is worked out and ready to be written.
struct Plan {
  /// What each tensor file holds, after casts. The layouts point into these.
  std::deque<Archive> contents;
  std::vector<formats::FilePlan> layouts;
  /// Has one file more than there are layouts if they are shards under an index.
  SavePlan summary;

  bool has_index() const { return summary.files.size() > layouts.size(); }
};

/// Throws if the format cannot hold some of the tensors, naming them and what would help.
void raise_objections(const Archive& archive, const formats::Format& format);

Plan make_plan(const Archive& archive, const Target& target, const SaveOptions& options);

/// The index of a plan whose shards go by these names.
std::string index_of(const Plan& plan, const std::vector<std::string>& shard_names);

}  // namespace tenfold::ops
