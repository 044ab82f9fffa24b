/// Streams of independent frames and a table of them, as in zstd's seekable format.
#pragma once

#include <tenfold/byte_source.h>

#include <cstdint>
#include <span>
#include <string>
#include <string_view>

namespace tenfold::codecs {

/// Decodes one frame to fill `out`, or rejects the frame. It is called on many threads at once.
using DecodeFrame = void (*)(std::span<const std::byte> frame, std::span<std::byte> out);

/// Returns a source of the `size` bytes that `stream` decodes to; a read decodes only the frames
/// that it touches. All frames but the last must decode to one size, and none to over 16 MiB.
/// `method` names the encoding in the source's identity.
SourcePtr seekable(SourcePtr stream, std::uint64_t size, std::string_view method,
                   DecodeFrame decoder);

/// Builds the table that ends a seekable stream.
class SeekTable {
 public:
  /// Records the next frame's compressed and decoded sizes, in bytes.
  void add(std::uint64_t frame_size, std::uint64_t content_size);
  /// Returns the table, to be written after the last frame.
  std::string bytes() const;

 private:
  std::string entries_;
};

}  // namespace tenfold::codecs
