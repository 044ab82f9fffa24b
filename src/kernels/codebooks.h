/// The fixed tables of values that ggml's IQ and FP4 types index.
#pragma once

#include <array>
#include <cstdint>

namespace tenfold::kernels::codebooks {

/// A table of `points` vectors, each of `size` elements.
template <std::size_t points, std::size_t size>
using Codebook = std::array<std::array<std::int8_t, size>, points>;

extern const Codebook<2048, 8> iq1;
extern const Codebook<256, 8> iq2_xxs;
extern const Codebook<512, 8> iq2_xs;
extern const Codebook<1024, 8> iq2_s;
extern const Codebook<256, 4> iq3_xxs;
extern const Codebook<512, 4> iq3_s;

/// The value of each 4-bit code of IQ4_NL and IQ4_XS.
inline constexpr std::array<float, 16> iq4{-127, -104, -83, -65, -49, -35, -22, -10,
                                           1,    13,   25,  38,  53,  69,  89,  113};
/// Twice the value of each FP4 code. The decoders halve the scale to match.
inline constexpr std::array<float, 16> twice_e2m1{0, 1,  2,  3,  4,  6,  8,  12,
                                                  0, -1, -2, -3, -4, -6, -8, -12};

}  // namespace tenfold::kernels::codebooks
