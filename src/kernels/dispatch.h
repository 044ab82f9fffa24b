/// Chooses among the builds of a SIMD loop. Highway can do that too, but its shared library spends
/// milliseconds calibrating a timer as it loads, which is longer than `tenfold ls` takes in all.
#pragma once

#include <hwy/detect_targets.h>

#include <cstdint>
#include <vector>

namespace tenfold::kernels::simd {

/// The Highway targets that were built and that this CPU can run, best first.
std::vector<std::int64_t> runnable_targets();

/// The target that the SIMD loops use: the best runnable one, unless a test assigns another.
std::int64_t& chosen_target();

/// Returns the build of a function that is for the chosen target. Few have one for AVX-512.
template <class Function>
Function* choose(Function* baseline, std::type_identity_t<Function>* sse4,
                 std::type_identity_t<Function>* avx2, std::type_identity_t<Function>* avx512) {
  if (chosen_target() == HWY_AVX3) return avx512 != nullptr ? avx512 : avx2;
  return chosen_target() == HWY_AVX2 ? avx2 : chosen_target() == HWY_SSE4 ? sse4 : baseline;
}

}  // namespace tenfold::kernels::simd

/// The build of the per-target function `name` to call on this CPU.
#define TENFOLD_DISPATCH(name)                                                     \
  choose(&HWY_STATIC_DISPATCH(name), HWY_CHOOSE_SSE4(name), HWY_CHOOSE_AVX2(name), \
         HWY_CHOOSE_AVX3(name))
