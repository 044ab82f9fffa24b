#pragma once

#include "architectures/family.h"

namespace tenfold::architectures {

/// Has the family that a config.json names describe its model. Throws if there is no such family,
/// or llama.cpp could not run the model.
Description describe(const Config& file);

}  // namespace tenfold::architectures
