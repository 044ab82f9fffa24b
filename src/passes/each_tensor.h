#pragma once

#include <tenfold/archive.h>

#include <utility>

#include "core/fail.h"

namespace tenfold::passes {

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
