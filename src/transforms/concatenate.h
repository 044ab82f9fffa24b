#pragma once

#include <tenfold/byte_source.h>

#include <vector>

namespace tenfold::transforms {

/// The sources' bytes, one after another. Many threads can read it at once if they can its sources.
SourcePtr concatenate(std::vector<SourcePtr> sources);

}  // namespace tenfold::transforms
