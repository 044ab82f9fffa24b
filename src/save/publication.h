#pragma once

#include <tenfold/save.h>

#include "save/plan.h"
#include "save/target.h"

namespace tenfold::saving {

/// Writes a plan's files, puts them in place, and removes those of the model that was there.
void publish(Plan& plan, const Target& target, const SaveOptions& options);

}  // namespace tenfold::saving
