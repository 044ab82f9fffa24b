#include "core/fork.h"

#include "os/process.h"

namespace tenfold {
namespace {

std::atomic<unsigned> forks = 0;
std::mutex recovering;

void enter_child() {
  ++forks;
  abandon(recovering);
}

// NOLINTNEXTLINE(bugprone-throwing-static-initialization): it only calls pthread_atfork.
[[maybe_unused]] const bool is_registered = (os::call_after_fork(enter_child), true);

}  // namespace

unsigned fork_depth() { return forks.load(std::memory_order_relaxed); }

void ForkSafeMutex::recover() {
  const std::scoped_lock lock(recovering);
  if (depth_ == fork_depth()) return;
  abandon(mutex_);
  if (start_afresh_) start_afresh_();
  depth_ = fork_depth();
}

}  // namespace tenfold
