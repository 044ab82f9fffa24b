/// Copies of compressed files that can be read in any order. A small one is kept in memory, and a
/// large one in a nameless file in `TMPDIR`.
#pragma once

#include <tenfold/byte_source.h>

#include <cstdint>

namespace tenfold::stores {

/// Such a copy of any source. Making it checks the source's checksum.
SourcePtr local_copy(const ByteSource& source);

/// The source itself if going backwards in it is cheap, and otherwise such a copy.
SourcePtr seekable(const SourcePtr& source);

/// Such a copy of what a gzip file holds. Throws if that is more than `most` bytes.
SourcePtr gunzipped(const SourcePtr& file, std::uint64_t most);

}  // namespace tenfold::stores
