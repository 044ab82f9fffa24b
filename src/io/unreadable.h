#pragma once

#include <tenfold/byte_source.h>

#include <cstdint>
#include <string>

namespace tenfold::io {

/// Returns a source of `size` bytes whose reads throw `ErrorKind::unsupported` with the message
/// `why`, so that its tensor can still be listed.
SourcePtr unreadable(std::uint64_t size, std::string why);

}  // namespace tenfold::io
