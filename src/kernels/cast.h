#pragma once

#include <tenfold/dtype.h>
#include <tenfold/error.h>

#include <cstddef>
#include <optional>
#include <span>
#include <string>

namespace tenfold::kernels {

/// The first element that a cast refused, by its position in the input, and why.
struct CastFault {
  std::size_t index;
  CastReason reason;
};

/// Casts between numeric types. Returns the first element that `casting` does not allow, or nullopt
/// if all were cast. The spans need no alignment; an element under eight bits takes the low bits of
/// a byte.
std::optional<CastFault> cast(DType from, std::span<const std::byte> in, DType to,
                              std::span<std::byte> out, Casting casting);

/// One numeric element as text that reads back to the same value.
std::string format_element(DType dtype, const std::byte* element);

}  // namespace tenfold::kernels
