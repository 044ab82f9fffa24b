// A job's threads all run the same body, which takes work from a queue of its own. Each thread
// knows its job through a thread-local pointer. That is how code deep inside a source can notice a
// cancellation, or ask for more threads, without the job being passed down to it.
#include "io/job.h"

#include <algorithm>
#include <cmath>
#include <numeric>
#include <system_error>

#include "core/fail.h"
#include "os/cpus.h"

namespace tenfold::io {
namespace {

/// Unwinds a thread whose job has failed elsewhere.
struct Abandoned : std::exception {};

thread_local Job* current_job = nullptr;

unsigned threads_for(const Execution& execution, std::uint64_t bytes) {
  const std::uint64_t worthwhile = bytes >> 20;
  if (worthwhile <= 1) return 1;
  const unsigned allowed = execution.threads != 0 ? execution.threads : os::usable_cpus();
  return static_cast<unsigned>(std::clamp<std::uint64_t>(allowed, 1, worthwhile));
}

unsigned share_of(unsigned threads, double share) {
  return std::max(1U, static_cast<unsigned>(std::lround(threads * share)));
}

}  // namespace

Job::Job(Job& whole, double share)
    : execution_(whole.execution_),
      total_(0),
      threads_(share_of(whole.threads_, share)),
      share_(share),
      parent_(&whole) {}

Job::Job(const Execution& execution, std::uint64_t total_bytes)
    : execution_(execution), total_(total_bytes), threads_(threads_for(execution, total_bytes)) {
  report();
}

void Job::expect_waiting() {
  constexpr unsigned in_flight = 4;
  if (execution_.threads == 0) threads_ = std::max(threads_, in_flight);
}

/// The threads of one call to `run`.
class Job::WorkerGroup {
 public:
  WorkerGroup(Job& job, const std::function<void()>& body, std::size_t most)
      : job_(job), body_(body), most_(most) {}

  /// Starts helpers until there are this many threads in all. Any thread may call it.
  void grow_to(std::size_t threads) {
    const std::scoped_lock lock(mutex_);
    try {
      while (!job_.stopping_ && helpers_.size() + 1 < threads)
        helpers_.emplace_back([this] { help(); });
    } catch (const std::system_error&) {
      most_ = 1;  // The system has no more threads; those we have do the work.
    }
  }
  /// The same, but never past what the body can keep busy.
  void grow_within_reason(std::size_t threads) { grow_to(std::min<std::size_t>(most_, threads)); }

  std::size_t size() {
    const std::scoped_lock lock(mutex_);
    return helpers_.size() + 1;
  }

  /// Runs the body on the calling thread, and then waits for the helpers.
  void work_until_done() {
    attempt(body_);
    attempt([&] {
      std::unique_lock lock(mutex_);
      wait(finished_, lock, [&] { return helpers_done_ == helpers_.size(); });
    });
    // Now either all are done, or the job is stopping and takes no more.
    std::unique_lock lock(mutex_);
    std::vector<std::jthread> leaving = std::move(helpers_);
    lock.unlock();
  }

  void rethrow() const {
    if (failure_) std::rethrow_exception(failure_);
  }

 private:
  void attempt(const std::function<void()>& work) {
    Job* const outer = std::exchange(current_job, &job_);
    try {
      work();
    } catch (...) {
      // Only the first failure is kept, so it is never this job's `Abandoned`.
      if (!has_failed_.exchange(true)) {
        failure_ = std::current_exception();
        job_.stopping_ = true;
      }
    }
    current_job = outer;
  }

  void help() {
    attempt(body_);
    const std::scoped_lock lock(mutex_);
    ++helpers_done_;
    finished_.notify_one();
  }

  Job& job_;
  const std::function<void()>& body_;
  std::atomic<std::size_t> most_;
  std::mutex mutex_;
  std::condition_variable finished_;
  std::vector<std::jthread> helpers_;
  std::size_t helpers_done_ = 0;
  std::atomic<bool> has_failed_ = false;
  std::exception_ptr failure_;
};

void Job::run(unsigned threads, const std::function<void()>& body, std::size_t most) {
  WorkerGroup workers(*this, body, most);
  WorkerGroup* const outer = std::exchange(workers_, &workers);
  workers.grow_to(threads);
  workers.work_until_done();
  workers_ = outer;
  workers.rethrow();
}

void Job::for_each(std::size_t count, const std::function<void(std::size_t)>& task) {
  std::atomic<std::size_t> next = 0;
  std::mutex mutex;
  std::size_t failed = count;
  std::exception_ptr failure;
  run(
      static_cast<unsigned>(std::min<std::size_t>(threads_, count)),
      [&] {
        for (std::size_t i = next++; i < count; i = next++) {
          try {
            task(i);
          } catch (const Error& error) {
            if (error.kind() == ErrorKind::cancelled) throw;
            // Earlier tasks run on, since one of them may hold the first fault.
            next = count;
            const std::scoped_lock lock(mutex);
            if (i < failed) {
              failed = i;
              failure = std::current_exception();
            }
          }
        }
      },
      count);
  if (failure) std::rethrow_exception(failure);
}

void Job::side_by_side(std::span<const std::uint64_t> work,
                       const std::function<void(std::size_t, Job&)>& task) {
  // The parts of a wave end at about the same time, and the waves are of about the same size.
  const std::size_t most = std::clamp(threads_ / 2, 1U, 8U);
  for (std::size_t first = 0, count = 0; first < work.size(); first += count) {
    const std::size_t left = work.size() - first;
    const std::size_t waves = (left + most - 1) / most;
    count = (left + waves - 1) / waves;
    const auto wave = work.subspan(first, count);
    const auto total = static_cast<double>(std::accumulate(wave.begin(), wave.end(), count));
    if (count == 1) {
      task(first, *this);
      continue;
    }
    for_each(count, [&](std::size_t i) {
      Job part(*this, static_cast<double>(wave[i] + 1) / total);
      task(first + i, part);
    });
  }
}

void Job::advance(std::uint64_t bytes) {
  // Many small steps are told to the hooks as one.
  constexpr std::uint64_t worth_telling = 256 << 10;
  const std::uint64_t before = (parent_ != nullptr ? parent_ : this)->done_.fetch_add(bytes);
  if (bytes == 0 || before / worth_telling != (before + bytes) / worth_telling) poll();
}

void Job::report() {
  if (parent_ != nullptr) return;
  std::unique_lock lock(mutex_);
  const auto warnings = std::exchange(warnings_, {});
  lock.unlock();
  for (const std::string& message : warnings) tenfold::warn(execution_, message);
  if (execution_.progress) execution_.progress(std::min(done_.load(), total_), total_);
  if (execution_.cancelled && execution_.cancelled()) fail(ErrorKind::cancelled, "cancelled");
}

void Job::poll() {
  for (Job* job = current_job; job != nullptr; job = job->parent_) {
    if (job->stopping_) throw Abandoned();
    if (job->owner_ == std::this_thread::get_id()) job->report();
  }
}

void Job::wait_for_network() {
  Job* const job = current_job;
  if (job == nullptr) return;
  job->waits_for_network_ = true;
  const unsigned given = job->execution_.threads;
  job->workers_->grow_within_reason(share_of(given != 0 ? given : network_threads, job->share_));
}

void Job::wait_for_all(std::size_t count, const std::function<void(std::size_t)>& task) {
  // A count of threads that the caller gave may be at work already.
  const unsigned given = current_job != nullptr ? current_job->execution_.threads : 0;
  if (count <= 1 || (given != 0 && current_job->workers_->size() > 1)) {
    for (std::size_t i = 0; i < count; ++i) task(i);
    return;
  }
  const Execution execution{.threads = given};
  Job part(execution, 0);
  part.parent_ = current_job;
  part.for_each(count, task);
}

void Job::warn(std::string message) {
  Job* job = current_job;
  if (job == nullptr) return;
  while (job->parent_ != nullptr) job = job->parent_;
  std::unique_lock lock(job->mutex_);
  job->warnings_.push_back(std::move(message));
  lock.unlock();
  poll();
}

}  // namespace tenfold::io
