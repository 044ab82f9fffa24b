// One background thread owns a job, whose threads take segments from a queue as the owner adds
// them. No thread waits for a tensor to end before it starts on the next, so the reads stay at full
// width across tensors and files.
#include "io/read_ahead.h"

#include <algorithm>
#include <condition_variable>
#include <mutex>
#include <thread>
#include <utility>

#include "core/fail.h"
#include "io/segments.h"

namespace tenfold::io {

class ReadAhead::Readers {
 public:
  Readers(std::vector<Input> inputs, unsigned threads)
      : inputs_(std::move(inputs)), states_(inputs_.size()), threads_(threads) {
    for (const Input& input : inputs_) total_ += input.source ? input.source->size() : 0;
  }
  Readers(const Readers&) = delete;
  Readers& operator=(const Readers&) = delete;

  ~Readers() {
    std::unique_lock lock(mutex_);
    stopping_ = true;
    lock.unlock();
    added_.notify_all();
  }

  void start_next(std::span<std::byte> out) {
    const std::size_t input = started_++;
    std::vector<Segment> more;
    State state;
    try {
      if (inputs_[input].source) add_segments(inputs_, input, out, more);
    } catch (Error& error) {
      if (const auto name = inputs_[input].tensor) error.in_tensor(*name);
      state.fault = std::current_exception();
    }
    state.unread = more.size();
    state.is_complete = more.empty();
    const std::scoped_lock lock(mutex_);
    states_[input] = state;
    queue_.insert(queue_.end(), more.begin(), more.end());
    if (!thread_.joinable() && !more.empty()) thread_ = std::jthread([this] { run(); });
  }

  std::size_t wait(std::size_t input, const Execution& execution) {
    std::unique_lock lock(mutex_);
    if (taken_ < queue_.size()) added_.notify_one();
    const auto is_ready = [&] { return states_[input].is_complete || failure_; };
    for (bool ready = false; !ready;) {
      ready = finished_.wait_for(lock, std::chrono::milliseconds(20), is_ready);
      const auto warnings = std::exchange(warnings_, {});
      const std::uint64_t done = done_;
      lock.unlock();
      for (const std::string& message : warnings) warn(execution, message);
      if (execution.progress) execution.progress(done, total_);
      if (execution.cancelled && execution.cancelled()) fail(ErrorKind::cancelled, "cancelled");
      lock.lock();
    }
    if (!states_[input].is_complete) std::rethrow_exception(failure_);
    if (states_[input].fault) std::rethrow_exception(states_[input].fault);
    while (complete_ < started_ && states_[complete_].is_complete) ++complete_;
    return complete_;
  }

 private:
  struct State {
    /// How many of its segments are not read yet.
    std::size_t unread = 0;
    bool is_complete = false;
    std::exception_ptr fault;
  };

  void run() try {
    const Execution hooks{.threads = threads_,
                          .cancelled = [this] { return stopping_.load(); },
                          .warn =
                              [this](std::string_view message) {
                                const std::scoped_lock lock(mutex_);
                                warnings_.emplace_back(message);
                              }};
    Job job(hooks, total_);
    const bool is_cold = starts_cold();
    if (is_cold) job.expect_waiting();
    job.run(job.threads(), [&] { work(job, is_cold); }, Job::network_threads);
  } catch (...) {
    const std::scoped_lock lock(mutex_);
    failure_ = std::current_exception();
    finished_.notify_all();
  }

  /// A file that cannot be opened is an error only when its tensor's turn comes.
  bool starts_cold() const try {
    std::vector<Input> read;
    for (const Input& input : inputs_) {
      if (input.source) read.push_back(input);
    }
    return is_mostly_cold(read, total_);
  } catch (const Error&) {
    return false;
  }

  void work(Job& job, bool is_cold) {
    for (std::vector<Segment> task = take(); !task.empty(); task = take()) {
      const auto fault = attempt([&] { read_task(inputs_, task, is_cold, job); });
      if (!fault || task.size() == 1) {
        for (const Segment& segment : task) finish(segment, fault);
        continue;
      }
      // Each is read again alone, so that the fault is laid to its own input.
      for (const Segment& segment : task)
        finish(segment, attempt([&] { read_task(inputs_, {&segment, 1}, is_cold, job); }));
    }
    Job::poll();
  }

  /// Returns what went wrong, unless that is the end of the job.
  template <class Body>
  static std::exception_ptr attempt(const Body& body) try {
    body();
    return nullptr;
  } catch (const Error& error) {
    if (error.kind() == ErrorKind::cancelled) throw;
    return std::current_exception();
  }

  /// Empty once the owner has stopped.
  std::vector<Segment> take() {
    std::unique_lock lock(mutex_);
    Job::wait(added_, lock, [&] { return stopping_ || taken_ < queue_.size(); });
    if (stopping_) return {};
    const auto rest = std::span(queue_).subspan(taken_);
    const auto task = rest.first(task_length(rest));
    taken_ += task.size();
    if (taken_ < queue_.size()) added_.notify_one();
    return {task.begin(), task.end()};
  }

  /// Whichever thread finishes an input checks its checksum.
  void finish(const Segment& segment, std::exception_ptr fault) {
    std::unique_lock lock(mutex_);
    State& state = states_[segment.input];
    done_ += segment.out.size();
    if (!state.fault) state.fault = fault;
    if (--state.unread != 0) return;
    if (!state.fault) {
      lock.unlock();
      fault = attempt([&] { inputs_[segment.input].check(); });
      lock.lock();
      state.fault = fault;
    }
    state.is_complete = true;
    finished_.notify_one();
  }

  std::vector<Input> inputs_;
  std::vector<State> states_;
  unsigned threads_;
  std::uint64_t total_ = 0;
  /// How many of the first inputs have their output, and how many are known to be complete.
  std::size_t started_ = 0;
  std::size_t complete_ = 0;

  std::mutex mutex_;
  std::condition_variable added_;
  std::condition_variable finished_;
  std::vector<Segment> queue_;
  std::size_t taken_ = 0;
  std::uint64_t done_ = 0;
  std::vector<std::string> warnings_;
  /// What ended the job.
  std::exception_ptr failure_;
  std::atomic<bool> stopping_ = false;
  /// Last, so that it is joined before the rest goes.
  std::jthread thread_;
};

ReadAhead::ReadAhead(std::vector<Input> inputs, Execution execution)
    : execution_(std::move(execution)),
      readers_(std::make_unique<Readers>(std::move(inputs), execution_.threads)) {}

ReadAhead::~ReadAhead() {
  if (is_forked()) abandon(readers_);
}

void ReadAhead::start_next(std::span<std::byte> out) { readers_->start_next(out); }

std::size_t ReadAhead::wait(std::size_t input) { return readers_->wait(input, execution_); }

}  // namespace tenfold::io
