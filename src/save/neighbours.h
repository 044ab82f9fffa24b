#pragma once

#include <tenfold/execution.h>

#include "save/plan.h"
#include "save/target.h"

namespace tenfold::saving {

/// Throws if the save would replace or remove a file that another model needs: the source, or a
/// model in the target's folder.
void protect_other_models(const Plan& plan, const Target& target, const stores::Update& update,
                          const Execution& execution);

}  // namespace tenfold::saving
