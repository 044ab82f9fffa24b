/// Sources that change how elements are encoded, as they are read.
#pragma once

#include <tenfold/tensor.h>

#include <cstdint>

namespace tenfold::transforms {

/// Reverses each group of `width` bytes.
SourcePtr swap_bytes(SourcePtr source, unsigned width);

/// Gives each of `count` elements a byte of its own. Types of whole bytes pass through.
SourcePtr unpack(SourcePtr source, DType dtype, std::uint64_t count);

/// Packs elements that have a byte each, which undoes `unpack`. Types of whole bytes pass through.
SourcePtr pack(SourcePtr source, DType dtype);

/// Negates numbers of whole bytes. `real` negates a real number or a complex number's real part,
/// and `imaginary` a complex number's imaginary part.
SourcePtr negate(SourcePtr source, DType dtype, bool real, bool imaginary);

/// Returns the part's bytes in the one form that strict formats allow: a bool is 0 or 1, and the
/// bits after the last of `count` packed elements are zero.
SourcePtr canonical_bits(const Part& part, std::uint64_t count);

}  // namespace tenfold::transforms
