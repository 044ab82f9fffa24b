#pragma once

#include <hwy/targets.h>

#include <cstdint>
#include <vector>

#include "kernels/simd.h"

namespace tenfold::test {

/// The SIMD targets that were built and that this CPU can run.
inline std::vector<std::int64_t> runnable_targets() {
  hwy::SetSupportedTargetsForTest(0);
  std::vector<std::int64_t> targets;
  for (std::int64_t left = kernels::simd::compiled_targets() & hwy::SupportedTargets(); left != 0;
       left &= left - 1) {
    targets.push_back(left & -left);
  }
  return targets;
}

inline void use_target(std::int64_t target) {
  hwy::SetSupportedTargetsForTest(target);
  hwy::GetChosenTarget().Update(target);
}

}  // namespace tenfold::test
