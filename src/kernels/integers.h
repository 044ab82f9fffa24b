/// Integers and bools of every width, to and from one type that holds them all. Pointers need no
/// alignment, and an element under eight bits takes the low bits of a byte.
#pragma once

#include <cstddef>
#include <optional>
#include <span>

#include "core/dtype.h"

namespace tenfold::kernels {

__extension__ using Integer = __int128;

inline bool is_integer(DType dtype) { return info(dtype).category <= Category::unsigned_integer; }

void load_integers(DType from, const std::byte* in, std::span<Integer> out);

/// Returns the position of the first value out of range, unless `saturate` clamps it.
std::optional<std::size_t> store_integers(std::span<const Integer> in, DType to, std::byte* out,
                                          bool saturate);

}  // namespace tenfold::kernels
