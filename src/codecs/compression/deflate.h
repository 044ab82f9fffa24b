#pragma once

#include <tenfold/byte_source.h>

#include <cstddef>
#include <cstdint>
#include <span>
#include <string>
#include <string_view>

namespace tenfold::codecs {

/// The `size` bytes that a raw deflate stream holds.
SourcePtr inflated(SourcePtr stream, std::uint64_t size);

/// Deflate blocks that depend on no others and end on a byte, so that pieces made on different
/// threads can be joined. A stream is any number of pieces and then `deflate_end`.
std::string deflate_piece(std::span<const std::byte> bytes);

constexpr std::string_view deflate_end("\x03\x00", 2);

}  // namespace tenfold::codecs
