/// A forked child has only the thread that forked. A lock that another thread held at that moment
/// would never be released, and the work that it had under way would never finish.
#pragma once

#include <atomic>
#include <functional>
#include <memory>
#include <mutex>

namespace tenfold {

/// How many forks lie between this process and the first. It tells a child from its parent more
/// cheaply than the process id does.
unsigned fork_depth();

/// A mutex that starts out unlocked in a forked child.
class ForkSafeMutex {
 public:
  /// A child calls `start_afresh` before it first locks. That must replace whatever a lost thread
  /// may have left half done, without destroying it. A value that is only ever set once needs none.
  explicit ForkSafeMutex(std::function<void()> start_afresh = {})
      : start_afresh_(std::move(start_afresh)) {}

  /// Locks it, in the form that a condition variable needs.
  std::unique_lock<std::mutex> hold() { return std::unique_lock(current()); }
  void lock() { current().lock(); }
  void unlock() { mutex_.unlock(); }

 private:
  std::mutex& current() {
    if (depth_ != fork_depth()) recover();
    return mutex_;
  }
  void recover();

  std::mutex mutex_;
  std::atomic<unsigned> depth_ = fork_depth();
  std::function<void()> start_afresh_;
};

/// Makes each object anew in its place. The old one is not destroyed, since it may be inconsistent.
template <class... Objects>
void abandon(Objects&... objects) {
  (std::construct_at(&objects), ...);
}

}  // namespace tenfold
