/// The codecs whose libraries a build may lack. Each then throws that it does, by name. They decode
/// a whole block at once, and reject one that is damaged or does not fill `out` exactly.
#pragma once

#include <cstddef>
#include <cstdint>
#include <span>

namespace tenfold::codecs {

/// The size that a frame says it decodes to.
std::uint64_t blosc_size(std::span<const std::byte> frame);
void decode_blosc(std::span<const std::byte> frame, std::span<std::byte> out);

/// A bare block, with no frame around it.
void decode_lz4(std::span<const std::byte> block, std::span<std::byte> out);

void decode_snappy(std::span<const std::byte> block, std::span<std::byte> out);

}  // namespace tenfold::codecs
