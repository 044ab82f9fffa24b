/// A plane holds the same byte of every element: all the first bytes, or all the second bytes, and
/// so on. Bytes of one kind compress better together.
#pragma once

#include <cstddef>
#include <span>

namespace tenfold::kernels {

/// Writes the planes of `in` one after another to `out`, which has the same size. Trailing bytes
/// that make no whole element stay at the end.
void shuffle(std::span<const std::byte> in, std::span<std::byte> out, std::size_t item_size);
/// Undoes `shuffle`.
void unshuffle(std::span<const std::byte> in, std::span<std::byte> out, std::size_t item_size);

/// Joins planes of single bits, from the lowest bit of the first byte on, into a multiple of eight
/// elements. Within a plane, the first element is the lowest bit.
void unshuffle_bits(std::span<const std::byte> in, std::span<std::byte> out, std::size_t item_size);

/// Splits elements of `planes.size()` bytes (1, 2 or 4) into one plane for each byte. With
/// `rotate`, each element is first rotated left by a bit, which makes the 8-bit exponent of a float
/// its last byte.
void split_planes(std::span<const std::byte> elements, std::span<std::byte* const> planes,
                  bool rotate);
/// Undoes `split_planes`, given the same `rotate`.
void join_planes(std::span<const std::byte* const> planes, std::span<std::byte> elements,
                 bool rotate);

}  // namespace tenfold::kernels
