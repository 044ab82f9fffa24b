#pragma once

#include <tenfold/byte_source.h>

#include <cstddef>
#include <cstdint>
#include <functional>
#include <span>
#include <string>
#include <string_view>

namespace tenfold::codecs {

/// The header and checksum around a deflate stream.
enum class Framing : std::uint8_t { none, zlib, gzip };

/// The `size` bytes that a deflate stream holds.
SourcePtr inflated(SourcePtr stream, std::uint64_t size, Framing framing = Framing::none);

/// Unpacks a gzip file, which may be several joined, and hands its bytes to `consume` piece by
/// piece. Throws if it is cut short or fails its checksum.
void gunzip(const ByteSource& file, const std::function<void(std::span<const std::byte>)>& consume);

/// Compresses `bytes` into deflate blocks that refer to no earlier data and end on a byte boundary,
/// so that pieces made on different threads can be joined.
std::string deflate_piece(std::span<const std::byte> bytes);

/// An empty final block. A stream is any number of pieces followed by this.
constexpr std::string_view deflate_end("\x03\x00", 2);

}  // namespace tenfold::codecs
