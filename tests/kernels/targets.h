/// Runs the SIMD loops on a target of the test's choice.
#pragma once

#include <hwy/targets.h>

#include <cstdint>
#include <vector>

namespace tenfold::test {

/// Those that were built and that this CPU can run, best first.
inline std::vector<std::int64_t> runnable_targets() {
  std::vector<std::int64_t> targets = hwy::SupportedAndGeneratedTargets();
  // Highway's own library also counts the fallback, which a better baseline has replaced.
  std::erase_if(targets, [](std::int64_t target) { return target > HWY_STATIC_TARGET; });
  return targets;
}

inline void choose_target(std::int64_t target) { hwy::GetChosenTarget().Update(target); }

}  // namespace tenfold::test
