#pragma once

#include <tenfold/byte_source.h>

#include <cstdint>
#include <string>

namespace tenfold::io {

/// A file's UTF-8 text as Python reads it, with "\n" for "\r\n", and without a byte order mark.
/// Throws if it is not UTF-8, or has more than `most_bytes`.
std::string read_text(const ByteSource& file, std::uint64_t most_bytes);

}  // namespace tenfold::io
