#pragma once

#include <tenfold/value.h>

#include <string>

namespace tenfold::passes {

/// Carries out one of `MergeOptions::meta`. Without `guesses_types`, a new key's value is text.
void assign(Attributes& metadata, const std::string& assignment, bool guesses_types);

}  // namespace tenfold::passes
