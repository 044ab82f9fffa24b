#pragma once

#include <tenfold/archive.h>
#include <tenfold/execution.h>
#include <tenfold/export.h>

#include <string>
#include <string_view>

namespace tenfold {

/// zTensor's content digest, as in "xxh3:9f2c...": the same for the same names and values, whatever
/// the format, order, sharding or compression. It is computed from the data, never from stored
/// digests. `algorithm` is "xxh3" or "sha256".
TENFOLD_API std::string hash(const Archive& archive, std::string_view algorithm = "xxh3",
                             const Execution& execution = {});

}  // namespace tenfold
