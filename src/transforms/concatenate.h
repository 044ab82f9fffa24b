#pragma once

#include <tenfold/byte_source.h>

#include <vector>

namespace tenfold::transforms {

/// Returns a source of the sources' bytes, one after another. Nothing is copied until it is read.
SourcePtr concatenate(std::vector<SourcePtr> sources);

}  // namespace tenfold::transforms
