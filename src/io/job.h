#pragma once

#include <tenfold/execution.h>

#include <atomic>
#include <chrono>
#include <condition_variable>
#include <cstddef>
#include <cstdint>
#include <functional>
#include <mutex>
#include <span>
#include <string>
#include <thread>
#include <vector>

namespace tenfold::io {

/// One operation's threads, progress and cancellation. Threads live only as long as a call to
/// `run`, so a forked child inherits nothing that it could wait for.
class Job {
 public:
  /// `execution` outlives the job. `total_bytes` sets the number of threads and the end of
  /// progress.
  Job(const Execution& execution, std::uint64_t total_bytes);

  /// How many threads are worth starting for this much work.
  unsigned threads() const { return threads_; }

  /// For work that mostly waits for a disk: takes more threads than CPUs, unless a count was given.
  void expect_waiting();

  /// Runs `body` on up to `threads` threads, the calling one among them. An exception stops the
  /// others at their next `poll`, and is rethrown here. `most` is how many the body could keep busy
  /// if it turns out to wait for a network.
  void run(unsigned threads, const std::function<void()>& body, std::size_t most = 1);

  /// Runs `task(i)` for each `i` below `count`. Of several failures, the lowest `i` is rethrown.
  void for_each(std::size_t count, const std::function<void(std::size_t)>& task);

  /// Runs `task(i, part)` for each `i` below `work.size()`, up to eight at once. Each part is a job
  /// with a share of this one's threads and memory, in proportion to its `work`.
  void side_by_side(std::span<const std::uint64_t> work,
                    const std::function<void(std::size_t, Job& part)>& task);
  /// The fraction of the whole operation's memory and connections that this job may use.
  double share() const { return share_; }

  /// Counts bytes as done, and polls.
  void advance(std::uint64_t bytes);

  /// Calls the hooks now. Only for the thread that made the job. A part leaves that to its whole.
  void report();

  /// Throws if the job that this thread works for should stop. Long loops call it.
  static void poll();

  /// Waits for a condition, and polls meanwhile.
  template <class Condition>
  static void wait(std::condition_variable& changed, std::unique_lock<std::mutex>& lock,
                   const Condition& condition) {
    while (!changed.wait_for(lock, std::chrono::milliseconds(20), condition)) {
      lock.unlock();
      poll();
      lock.lock();
    }
  }

  /// Called by a source before a request. The job that this thread works for takes enough threads
  /// to hide the round trips, unless a count was given. So no operation needs to know where its
  /// bytes come from.
  static void wait_for_network();
  /// Whether any source has called that for this job.
  bool waits_for_network() const { return waits_for_network_; }
  static constexpr unsigned network_threads = 16;

  /// As `for_each`, within the job that this thread works for: one by one, unless they turn out to
  /// wait for a network.
  static void wait_for_all(std::size_t count, const std::function<void(std::size_t)>& task);

  /// For a source, which has no hooks of its own: a warning for the job that this thread works for.
  static void warn(std::string message);

 private:
  class WorkerGroup;

  Job(Job& whole, double share);

  const Execution& execution_;
  std::uint64_t total_;
  unsigned threads_;
  double share_ = 1;
  std::thread::id owner_ = std::this_thread::get_id();
  std::atomic<std::uint64_t> done_ = 0;
  std::atomic<bool> stopping_ = false;
  std::atomic<bool> waits_for_network_ = false;
  /// The job that this one is a part of, if any.
  Job* parent_ = nullptr;
  /// Its threads, during `run`.
  WorkerGroup* workers_ = nullptr;
  std::mutex mutex_;
  std::vector<std::string> warnings_;
};

}  // namespace tenfold::io
