#pragma once

#include <tenfold/remedy.h>

#include <cstdint>
#include <functional>
#include <string_view>

namespace tenfold {

/// How an operation runs. Results never depend on it. The hooks are called on the calling thread
/// only, and an exception from one stops the operation and reaches the caller.
struct Execution {
  /// 0 uses the CPUs that the process may run on.
  unsigned threads = 0;
  /// Told of bytes done and bytes in all, many times a second.
  std::function<void(std::uint64_t done, std::uint64_t total)> progress{};
  /// Returning true ends the operation with `ErrorKind::cancelled`.
  std::function<bool()> cancelled{};
  /// Given one printable line for each thing that is left out or changed.
  std::function<void(std::string_view message)> warn{};
  /// Spells the remedies in warnings, and in the problems that `verify` reports.
  Wording wording{};
};

}  // namespace tenfold
