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

/// One frame, with a checksum.
std::string zstd_frame(std::span<const std::byte> bytes);

/// These fill `out` from one frame, or reject it. The second also rejects one without a checksum.
void decode_zstd(std::span<const std::byte> frame, std::span<std::byte> out);
void decode_checked_zstd(std::span<const std::byte> frame, std::span<std::byte> out);

/// Makes frames for bytes that are skewed but do not repeat.
class EntropyCoder {
 public:
  EntropyCoder();
  /// The frame is valid until the next call.
  std::span<const std::byte> encode(std::span<const std::byte> bytes);

 private:
  std::shared_ptr<ZSTD_CCtx_s> context_;
  std::string frame_;
};

}  // namespace tenfold::codecs
