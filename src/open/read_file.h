/// Reading one file in whichever format it has.
#pragma once

#include <tenfold/archive.h>
#include <tenfold/open.h>

#include <functional>
#include <optional>
#include <string>

#include "formats/format.h"

namespace tenfold::opening {

/// Runs a reader. What would be a caller's mistake elsewhere is the file's fault there.
Archive reading(const ByteSource& source, const std::function<Archive()>& body);

/// Nothing if no format knows the file.
std::optional<Archive> read_format(const formats::InputFile& file);

/// A file that an index names. It cannot be an index itself.
Archive read_shard(const io::Resolver& folder, const std::string& name, const OpenOptions& options);

}  // namespace tenfold::opening
