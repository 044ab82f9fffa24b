/// Models as torchtitan names them, after Meta's own Llama.
#pragma once

#include <tenfold/archive.h>
#include <tenfold/execution.h>

#include "model/config.h"

namespace tenfold::architectures {

bool has_torchtitan_names(const Archive& weights);

/// The weights as transformers has them. The trainer's own state, which torchtitan saves beside
/// them with no branch to tell them by, is left out. Throws for a family whose row order is not
/// known.
Archive from_torchtitan(Archive weights, const Config& config, const Execution& execution);

}  // namespace tenfold::architectures
