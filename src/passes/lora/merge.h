#pragma once

#include <tenfold/save.h>

#include <span>

#include "passes/lora/adapter.h"
#include "passes/lora/targets.h"

namespace tenfold::passes::lora {

/// Lazily merges the adapters, in turn, into the models' weights. A config changes if its model
/// gets another vocabulary or a head of its own. Throws if any tensor of an adapter is left over.
void merge(std::span<Model> models, std::span<const Adapter> adapters, const SaveOptions& options);

}  // namespace tenfold::passes::lora
