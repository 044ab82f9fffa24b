#pragma once

#include <tenfold/execution.h>
#include <tenfold/tensor.h>

#include <cstdint>

namespace tenfold::schemes {

struct Fp8Weight {
  Tensor codes;
  Tensor scales;
};

/// A matrix of floats as lazy E4M3 codes and scales of its own type, bit for bit as
/// compressed-tensors makes them. The scales are for square blocks of this size or, if it is 0, for
/// rows. They are computed once, on up to `threads` threads. NaN or Inf is an error when it is
/// read.
Fp8Weight encode_fp8(const Tensor& matrix, std::uint64_t block_size, unsigned threads);

}  // namespace tenfold::schemes
