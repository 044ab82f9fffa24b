/// The wrappers that training puts around a model, and so into its weights' names: data
/// parallelism, torch.compile, activation checkpointing and FSDP.
#pragma once

#include <tenfold/archive.h>

#include <string>

namespace tenfold::passes {

/// The name that a weight has in the bare model.
std::string without_wrappers(std::string name);

/// Gives each tensor that name. Throws if two would get the same.
Archive without_wrappers(Archive archive);

}  // namespace tenfold::passes
