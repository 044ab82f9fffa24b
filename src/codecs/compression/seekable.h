/// Streams of independent frames and a table of them, as in zstd's seekable format.
#pragma once

#include <tenfold/byte_source.h>

#include <cstdint>
#include <span>
#include <string>
#include <string_view>

namespace tenfold::codecs {

/// Fills `out`, or rejects the frame.
using DecodeFrame = void (*)(std::span<const std::byte> frame, std::span<std::byte> out);

/// The `size` bytes of a stream whose frames hold equally many, at most 16 MiB. A read decodes only
/// its frames.
SourcePtr seekable(SourcePtr stream, std::uint64_t size, std::string_view method,
                   DecodeFrame decoder);

/// The table that ends such a stream.
class SeekTable {
 public:
  void add(std::uint64_t frame_size, std::uint64_t content_size);
  std::string bytes() const;

 private:
  std::string entries_;
};

}  // namespace tenfold::codecs
