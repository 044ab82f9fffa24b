#include "os/cpus.h"

#include <algorithm>
#include <cmath>
#include <fstream>
#include <string>

#include "os/platform.h"

namespace tenfold::os {
namespace {

/// The quota that one group sets, in CPUs; not positive if it sets none.
double quota_of_group(const std::filesystem::path& group, bool is_version_2) {
  double quota = 0;
  double period = 1;
  if (is_version_2) {
    std::ifstream(group / "cpu.max") >> quota >> period;
  } else if (std::ifstream(group / "cpu.cfs_quota_us") >> quota && quota > 0) {
    std::ifstream(group / "cpu.cfs_period_us") >> period;
  }
  return quota / period;
}

}  // namespace

unsigned cpu_quota(const std::filesystem::path& root) {
  double least = 0;
  std::ifstream groups(root / "proc/self/cgroup");
  // A line is "number:controllers:path". Version 2 names no controllers.
  for (std::string number, controllers, path; std::getline(groups, number, ':') &&
                                              std::getline(groups, controllers, ':') &&
                                              std::getline(groups, path);) {
    const bool is_version_2 = controllers.empty();
    if (!is_version_2 && (',' + controllers + ',').find(",cpu,") == std::string::npos) continue;
    // Every group above limits it too. In a container, the top folder may be its own group.
    const auto top = root / "sys/fs/cgroup" / (is_version_2 ? "" : "cpu");
    for (auto group = std::filesystem::path(path).relative_path();; group = group.parent_path()) {
      const double quota = quota_of_group(top / group, is_version_2);
      if (quota > 0 && (least == 0 || quota < least)) least = quota;
      if (group.empty()) break;
    }
  }
  return static_cast<unsigned>(std::ceil(least));
}

unsigned usable_cpus() {
  const unsigned allowed = std::max(allowed_cpus(), 1U);
  static const unsigned quota = cpu_quota();
  return quota != 0 ? std::min(allowed, quota) : allowed;
}

}  // namespace tenfold::os
