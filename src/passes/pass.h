/// A pass takes an archive and gives another. It touches names, metadata and lazy tensors, and
/// leaves reading the data to whoever uses the result. convert/edits.cpp and save/plan.cpp list the
/// passes in the order that they run.
#pragma once

#include <tenfold/archive.h>

#include <string>
#include <utility>
#include <vector>

#include "core/fail.h"

namespace tenfold::passes {

/// Where a pass says what it left out, one line each. Its caller warns of these, or fails.
using Losses = std::vector<std::string>;

/// Replaces each tensor by `change(entry)`, and names it in any error. Recorded ties stay.
template <class Change>
Archive change_each_tensor(Archive archive, const Change& change) {
  auto ties = std::exchange(recorded_ties(archive), {});
  for (const Archive::Entry& entry : archive)
    archive.replace(entry.name, in_tensor(entry.name, [&] { return change(entry); }));
  recorded_ties(archive) = std::move(ties);
  return archive;
}

}  // namespace tenfold::passes
