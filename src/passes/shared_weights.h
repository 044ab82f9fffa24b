#pragma once

#include <tenfold/archive.h>

#include "model/config.h"

namespace tenfold::passes {

/// Leaves out the tied weights that transformers ties again when it loads a model with this config,
/// as its `save_pretrained` does. Other ties keep all their names, or they would be missing.
Archive drop_shared_weights(Archive archive, const Config& config);

/// Whether the config lets a model's files leave this weight out, since it is tied to another.
bool may_be_shared(std::string_view name, const Config& config);

}  // namespace tenfold::passes
