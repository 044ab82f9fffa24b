#pragma once

#include <filesystem>

namespace tenfold::os {

/// How many CPUs this process can keep busy, by its affinity and its quota.
unsigned usable_cpus();

/// How many CPUs' worth of time the process's control groups allow, rounded up; 0 if they set no
/// limit. /proc and /sys are looked for under `root`.
unsigned cpu_quota(const std::filesystem::path& root = "/");

}  // namespace tenfold::os
