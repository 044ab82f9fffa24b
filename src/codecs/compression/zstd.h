#pragma once

#include <tenfold/byte_source.h>

#include <cstddef>
#include <cstdint>
#include <span>
#include <string>

struct ZSTD_CCtx_s;

namespace tenfold::codecs {

/// The `size` bytes that a run of zstd frames holds, to be read front to back.
SourcePtr zstd_decoded(SourcePtr stream, std::uint64_t size);

/// The size that a run of frames decodes to, found by decoding them. Throws past `most`.
std::uint64_t zstd_size(const ByteSource& stream, std::uint64_t most);

/// Compresses `bytes` into one frame that has a checksum.
std::string zstd_frame(std::span<const std::byte> bytes);

/// Decodes a frame into `out`. Rejects a frame that is damaged or does not fill `out` exactly.
void decode_zstd(std::span<const std::byte> frame, std::span<std::byte> out);
/// Like `decode_zstd`, but also rejects a frame that has no checksum.
void decode_checked_zstd(std::span<const std::byte> frame, std::span<std::byte> out);

/// Makes zstd frames with Huffman coding and almost no search for repeats, which suits bytes whose
/// values are unevenly distributed. For one thread at a time.
class EntropyCoder {
 public:
  EntropyCoder();
  /// Compresses `bytes` into one frame, which is valid until the next call.
  std::span<const std::byte> encode(std::span<const std::byte> bytes);

 private:
  std::shared_ptr<ZSTD_CCtx_s> context_;
  std::string frame_;
};

}  // namespace tenfold::codecs
