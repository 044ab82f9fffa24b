/// Elements of 2, 4 or 6 bits: packed low bits first, or one to a byte in its low bits.
#pragma once

#include <cstddef>
#include <span>

namespace tenfold::kernels {

/// Fills `elements`, one to a byte, from the front of `packed`.
void unpack_bits(std::span<const std::byte> packed, std::span<std::byte> elements, unsigned bits);

/// Packs the low `bits` bits of each element. Spare bits of the last byte become zero.
void pack_bits(std::span<const std::byte> elements, std::span<std::byte> packed, unsigned bits);

}  // namespace tenfold::kernels
