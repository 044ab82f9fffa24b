#pragma once

#include <tenfold/archive.h>
#include <tenfold/blend.h>

#include <cstddef>
#include <string>
#include <vector>

namespace tenfold::passes {

/// Throws unless the method, the weights and the base model suit so many sources.
void check_blend(const BlendOptions& options, std::size_t sources);

/// Returns the first source, with each floating tensor lazily blended from all. For the method
/// `add`, the base model comes last. `labels` name them in messages.
Archive blend(std::vector<Archive> sources, const std::vector<std::string>& labels,
              const BlendOptions& options);

}  // namespace tenfold::passes
