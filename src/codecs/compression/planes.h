/// The frames of tenfold.planes/1, which docs/reference/stored.md specifies.
#pragma once

#include <tenfold/dtype.h>

#include <cstddef>
#include <span>
#include <string>

namespace tenfold::codecs {

/// Whether the type has an exponent that is worth coding on its own.
bool suits_planes(DType dtype);

/// Compresses whole elements into one frame. `suits_planes(dtype)` must be true.
std::string encode_planes(std::span<const std::byte> elements, DType dtype);
/// Decodes one frame into `out`. Rejects a frame that is damaged or does not fill `out` exactly.
void decode_planes(std::span<const std::byte> frame, std::span<std::byte> out);

}  // namespace tenfold::codecs
