/// Files that were cut into parts by bytes, to fit a limit on the size of an upload.
#pragma once

#include <optional>

#include "stores/store.h"

namespace tenfold::opening {

/// If the file is named as in "m.gguf.part1of2", the whole that it is a part of. Throws if a part
/// is missing.
std::optional<stores::StoredFile> join_counted_parts(const stores::StoredFile& file);

/// If the file is named as the first of a series, as in "m.pt.001", "m.pt.partaa" or
/// "m.gguf-split-a", and more follow, all of them joined. Such names are also given to whole files,
/// so this is only for one that does not open alone.
std::optional<stores::StoredFile> join_following_parts(const stores::StoredFile& file);

}  // namespace tenfold::opening
