// The scheduler. The inputs are cut into batches, in order. Any thread fills a batch, by reading
// and so computing its bytes. One thread at a time hands the oldest to the stages, which gives its
// bytes their place in the file, and any thread then writes them there. Each input is asked for its
// own chunk size and whether it must be read in order, so one coarse or sequential tensor slows
// only itself.
#include "io/stream.h"

#include <algorithm>
#include <chrono>
#include <condition_variable>
#include <deque>
#include <map>
#include <mutex>
#include <vector>

#include "core/fail.h"
#include "io/file.h"
#include "io/memory.h"

namespace tenfold::io {
namespace {

/// How many bytes the batches of a job may hold.
struct Budget {
  explicit Budget(const Job& job) {
    const double two_chunks_each = 2.0 * base_chunk_size * job.threads();
    const auto at_least = [&](double bytes) {
      return static_cast<std::uint64_t>(
          std::clamp(two_chunks_each, bytes * job.share(), most_bytes_in_flight * job.share()));
    };
    in_all = at_least(64 << 20);
    ahead = at_least(32 << 20);
  }

  /// While some thread has no batch.
  std::uint64_t in_all;
  /// Once each has one.
  std::uint64_t ahead;
};

struct Chunk {
  std::size_t input;
  std::uint64_t offset;
  std::uint64_t size;
  std::span<const std::byte> bytes{};
  std::vector<std::string> encoded{};
};

/// A chunk of a large input, or several small inputs.
struct Batch {
  std::vector<Chunk> chunks;
  std::uint64_t size = 0;
  Block storage;
  /// Where its runs go in the sink.
  std::vector<Sink::Claim> claims;
  /// What stopped the chunk after the last of `chunks`.
  std::exception_ptr failure;
  bool ready = false;
};

/// The buffers of batches that are done, for later batches of about their size.
class SpareBuffers {
 public:
  void add(Block block) {
    if (block.size == 0) return;
    size_ += block.size;
    blocks_.emplace(block.size, std::move(block));
  }

  /// If none fits, returns an empty block, and frees spares until at most `room` bytes are left.
  Block take(std::uint64_t size, std::uint64_t room) {
    const auto fit = blocks_.lower_bound(size);
    if (fit != blocks_.end() && fit->first <= std::max(2 * size, base_chunk_size))
      return remove(fit);
    // The new buffer replaces one that is too small.
    if (fit != blocks_.begin()) remove(blocks_.begin());
    while (size_ > room) remove(blocks_.begin());
    return {};
  }

 private:
  Block remove(std::multimap<std::uint64_t, Block>::iterator block) {
    size_ -= block->first;
    return std::move(blocks_.extract(block).mapped());
  }

  std::multimap<std::uint64_t, Block> blocks_;
  std::uint64_t size_ = 0;
};

/// A queue of batches. Each thread takes the latest step that it can, and fills a new batch only if
/// there is none. So the stage that is the bottleneck never waits for a thread to wake.
class Pipeline {
 public:
  Pipeline(std::span<const Input> inputs, const Stages& stages, Job& job)
      : inputs_(inputs), stages_(stages), job_(job), budget_(job) {}

  void work() {
    Lock lock(mutex_);
    while (next_input_ < inputs_.size() || !batches_.empty() || !placed_.empty()) {
      if (can_consume()) {
        consume_oldest(lock);
      } else if (can_write()) {
        write_oldest(lock);
      } else if (can_claim()) {
        Batch& batch = claim();
        unlocked(lock, [&] { fill(batch); });
        batch.ready = true;
      } else {
        changed_.wait_for(lock, std::chrono::milliseconds(20));
        unlocked(lock, [] {});
      }
    }
    changed_.notify_all();
  }

 private:
  using Lock = std::unique_lock<std::mutex>;

  /// Runs a step. If there is work left, one more thread wakes for it, and does the same in turn.
  template <class Step>
  void unlocked(Lock& lock, const Step& step) {
    const bool has_more = can_consume() || can_write() || can_claim();
    lock.unlock();
    if (has_more) changed_.notify_one();
    step();
    Job::poll();
    lock.lock();
  }

  bool can_consume() const { return !batches_.empty() && batches_.front().ready && !consuming_; }
  bool can_write() const { return !placed_.empty() && writers_ < Sink::most_writers(job_); }

  void consume_oldest(Lock& lock) {
    Batch& oldest = batches_.front();
    consuming_ = true;
    unlocked(lock, [&] { consume(oldest); });
    consuming_ = false;
    if (oldest.claims.empty()) {
      release(oldest);
    } else {
      placed_.push_back(std::move(oldest));
    }
    batches_.pop_front();
  }

  void write_oldest(Lock& lock) {
    Batch batch = std::move(placed_.front());
    placed_.pop_front();
    ++writers_;
    unlocked(lock, [&] {
      for (const Sink::Claim& claim : batch.claims) stages_.sink->fill(claim);
      job_.advance(batch.size);
    });
    --writers_;
    release(batch);
  }

  void release(Batch& batch) {
    held_ -= batch.size;
    spare_.add(std::move(batch.storage));
  }

  /// Whether a batch of this size may join those that there are.
  bool has_room_for(std::uint64_t size) const {
    const std::size_t count = batches_.size() + placed_.size() + writers_;
    if (count == 0) return true;
    if (job_.waits_for_network())
      return count < std::size_t{2} * Job::network_threads && held_ + size <= budget_.in_all;
    if (count < job_.threads()) return held_ + size <= budget_.in_all;
    return count < 2 * job_.threads() - 1 && held_ + size <= budget_.ahead;
  }

  std::uint64_t next_size() const {
    const ByteSource& source = *inputs_[next_input_].source;
    return std::min(chunk_size(source), source.size() - next_offset_);
  }

  bool can_claim() const {
    if (next_input_ == inputs_.size() || !has_room_for(next_size())) return false;
    const bool last_is_filling = !batches_.empty() && !batches_.back().ready;
    const auto access = inputs_[next_input_].source->access();
    return !last_is_filling || next_offset_ == 0 || !access.sequential || access.overlaps;
  }

  Batch& claim() {
    Batch& batch = batches_.emplace_back();
    constexpr std::size_t most_chunks = 1024;
    while (next_input_ < inputs_.size() && batch.chunks.size() < most_chunks) {
      const std::uint64_t size = next_size();
      if (!batch.chunks.empty() && batch.size + size > base_chunk_size) break;
      batch.chunks.push_back({next_input_, next_offset_, size});
      batch.size += size;
      next_offset_ += size;
      if (next_offset_ == inputs_[next_input_].source->size()) {
        ++next_input_;
        next_offset_ = 0;
      }
    }
    held_ += batch.size;
    batch.storage = spare_.take(batch.size, budget_.ahead - std::min(held_, budget_.ahead));
    return batch;
  }

  /// After a failure, only the chunks before it are left in the batch.
  void fill(Batch& batch) {
    File::CheckLater rewrites;
    std::size_t filled = 0;
    try {
      for (std::uint64_t used = 0; filled < batch.chunks.size();
           used += batch.chunks[filled++].size)
        fill_chunk(batch.chunks[filled], batch, used);
      rewrites.finish();
    } catch (const Error&) {
      batch.failure = std::current_exception();
      batch.chunks.resize(filled < batch.chunks.size() ? filled : 0);
    }
  }

  void fill_chunk(Chunk& chunk, Batch& batch, std::uint64_t used) {
    const Input& input = inputs_[chunk.input];
    if (const auto memory = input.in_memory()) {
      chunk.bytes = memory->bytes().subspan(chunk.offset, chunk.size);
    } else {
      if (batch.storage.size < batch.size) batch.storage = allocate(batch.size);
      const auto out = batch.storage.bytes().subspan(used, chunk.size);
      input.read(chunk.offset, out);
      chunk.bytes = out;
    }
    if (chunk.offset == 0 && is_last(chunk)) input.check();
    for (std::uint64_t at = 0; stages_.encode && at < chunk.size; at += base_chunk_size) {
      chunk.encoded.push_back(stages_.encode(chunk.input, run_of(chunk, at)));
    }
  }

  void consume(Batch& batch) {
    for (const Chunk& chunk : batch.chunks) {
      if (stages_.begin && chunk.offset == 0) stages_.begin(chunk.input);
      for (std::uint64_t at = 0; at < chunk.size; at += base_chunk_size) {
        consume_run(run_of(chunk, at),
                    stages_.encode ? std::string_view(chunk.encoded[at / base_chunk_size]) : "",
                    batch);
      }
      if (chunk.offset != 0 && is_last(chunk)) inputs_[chunk.input].check();
      if (stages_.end && is_last(chunk)) stages_.end(chunk.input);
    }
    if (batch.failure) std::rethrow_exception(batch.failure);
    if (batch.claims.empty()) job_.advance(batch.size);
  }

  void consume_run(std::span<const std::byte> bytes, std::string_view encoded, Batch& batch) const {
    if (stages_.chunk) stages_.chunk(bytes, encoded);
    if (stages_.sink == nullptr) return;
    const auto stored = stages_.stored_form ? stages_.stored_form(bytes, encoded) : bytes;
    if (const auto claim = stages_.sink->claim(stored)) batch.claims.push_back(*claim);
  }

  bool is_last(const Chunk& chunk) const {
    return chunk.offset + chunk.size == inputs_[chunk.input].source->size();
  }

  static std::span<const std::byte> run_of(const Chunk& chunk, std::uint64_t at) {
    return chunk.bytes.subspan(at, std::min(base_chunk_size, chunk.size - at));
  }

  std::span<const Input> inputs_;
  const Stages& stages_;
  Job& job_;
  Budget budget_;

  std::mutex mutex_;
  std::condition_variable changed_;
  /// Those that are not consumed yet, and those that wait to be written.
  std::deque<Batch> batches_;
  std::deque<Batch> placed_;
  unsigned writers_ = 0;
  /// The bytes of all the batches.
  std::uint64_t held_ = 0;
  SpareBuffers spare_;
  bool consuming_ = false;
  std::size_t next_input_ = 0;
  std::uint64_t next_offset_ = 0;
};

}  // namespace

void stream(std::span<const Input> inputs, const Stages& stages, Job& job) {
  if (inputs.empty()) return;
  Pipeline pipeline(inputs, stages, job);
  constexpr unsigned most_batches = most_bytes_in_flight / base_chunk_size;
  job.run(std::min(job.threads(), most_batches), [&] { pipeline.work(); }, Job::network_threads);
}

}  // namespace tenfold::io
