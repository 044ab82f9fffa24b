/// Integers and bools of every width, to and from one type that holds them all. Pointers need no
/// alignment, and an element under eight bits takes the low bits of a byte.
#pragma once

#include <cstddef>
#include <optional>
#include <span>

#include "core/dtype.h"

namespace tenfold::kernels {

__extension__ using Integer = __int128;

/// True of signed and unsigned integers, and of `bool`.
inline bool is_integer(DType dtype) { return info(dtype).category <= Category::unsigned_integer; }

/// Fills `out` with the values of elements of type `from`. A bool that is not zero becomes 1.
void load_integers(DType from, const std::byte* in, std::span<Integer> out);

/// Stores the values as elements of type `to`. With `saturate`, a value out of range is clamped;
/// without, it stops there and returns that value's position.
std::optional<std::size_t> store_integers(std::span<const Integer> in, DType to, std::byte* out,
                                          bool saturate);

}  // namespace tenfold::kernels
