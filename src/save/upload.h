/// Saving to S3, which has no way to rename.
#pragma once

#include <tenfold/save.h>

#include "save/plan.h"
#include "save/target.h"

namespace tenfold::saving {

/// Throws if an object is in the way. A set is never replaced, since its files cannot change at
/// once.
void check_bucket(const Plan& plan, const Target& target, const SaveOptions& options);

/// Sends every file's parts first, and then makes the files appear, the root last.
void upload(Plan& plan, const SaveOptions& options);

}  // namespace tenfold::saving
