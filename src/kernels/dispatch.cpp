#include "kernels/dispatch.h"

namespace tenfold::kernels::simd {

std::vector<std::int64_t> runnable_targets() {
  std::vector<std::int64_t> targets;
#if HWY_ARCH_X86
  const bool has_sse4 = __builtin_cpu_supports("sse4.2") && __builtin_cpu_supports("aes") &&
                        __builtin_cpu_supports("pclmul");
  const bool has_avx2 = has_sse4 && __builtin_cpu_supports("avx2") &&
                        __builtin_cpu_supports("bmi2") && __builtin_cpu_supports("fma");
  const bool has_avx512 = has_avx2 && __builtin_cpu_supports("avx512f") &&
                          __builtin_cpu_supports("avx512vl") &&
                          __builtin_cpu_supports("avx512dq") && __builtin_cpu_supports("avx512bw");
  if (has_avx512 && (HWY_TARGETS & HWY_AVX2) != 0) targets.push_back(HWY_AVX3);
  if (has_avx2) targets.push_back(HWY_TARGETS & HWY_AVX2);
  if (has_sse4) targets.push_back(HWY_TARGETS & HWY_SSE4);
  std::erase(targets, 0);
#endif
  targets.push_back(HWY_STATIC_TARGET);
  return targets;
}

std::int64_t& chosen_target() {
  static std::int64_t target = runnable_targets().front();
  return target;
}

}  // namespace tenfold::kernels::simd
