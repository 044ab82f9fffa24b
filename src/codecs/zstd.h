#pragma once

#include <tenfold/byte_source.h>

#include <cstddef>
#include <cstdint>
#include <span>
#include <string>

namespace tenfold::codecs {

/// The `size` bytes that a run of zstd frames holds, to be read front to back.
SourcePtr zstd_decoded(SourcePtr stream, std::uint64_t size);

/// The `size` bytes of a stream in zstd's seekable format, whose frames are of one size, at most
/// 16 MiB, and have checksums. A read decodes only its frames.
SourcePtr zstd_seekable(SourcePtr stream, std::uint64_t size);

/// One frame, with a checksum.
std::string zstd_frame(std::span<const std::byte> bytes);

/// The table that ends a seekable stream.
class SeekTable {
 public:
  void add(std::uint64_t frame_size, std::uint64_t content_size);
  std::string bytes() const;

 private:
  std::string entries_;
};

}  // namespace tenfold::codecs
