// The scheduler. The inputs are cut into batches, in order. Any thread fills a batch, by reading
// and so computing its bytes, and one thread at a time hands the oldest to the stages. Each input
// is asked for its own chunk size and whether it must be read in order, so one coarse or sequential
// tensor slows only itself.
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

/// The bytes that may be read ahead, beyond one batch for each thread.
constexpr std::uint64_t read_ahead = 32 << 20;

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

/// A queue of batches. Each thread consumes the oldest batch if it can and otherwise fills a new
/// one, so the stage that is the bottleneck never waits for a thread to wake.
class Pipeline {
 public:
  Pipeline(std::span<const Input> inputs, const Stages& stages, Job& job)
      : inputs_(inputs), stages_(stages), job_(job) {}

  void work() {
    std::unique_lock lock(mutex_);
    while (next_input_ < inputs_.size() || !batches_.empty()) {
      if (!batches_.empty() && batches_.front().ready && !consuming_) {
        Batch& oldest = batches_.front();
        consuming_ = true;
        lock.unlock();
        consume(oldest);
        lock.lock();
        consuming_ = false;
        held_ -= oldest.size;
        spare_.add(std::move(oldest.storage));
        batches_.pop_front();
        changed_.notify_all();
      } else if (can_claim()) {
        Batch& batch = claim();
        lock.unlock();
        fill(batch);
        lock.lock();
        batch.ready = true;
        changed_.notify_all();
      } else {
        changed_.wait_for(lock, std::chrono::milliseconds(20));
      }
      lock.unlock();
      Job::poll();
      lock.lock();
    }
  }

 private:
  /// Whether a batch of this size may join those that there are.
  bool has_room_for(std::uint64_t size) const {
    const std::size_t count = batches_.size();
    if (job_.waits_for_network())
      return count < std::size_t{2} * Job::network_threads && held_ + size <= 2 * read_ahead;
    if (count < job_.threads()) return held_ + size <= most_bytes_in_flight;
    return count < 2 * job_.threads() - 1 && held_ + size <= read_ahead;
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
    batch.storage = spare_.take(batch.size, read_ahead - std::min(held_, read_ahead));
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

  void consume(const Batch& batch) {
    for (const Chunk& chunk : batch.chunks) {
      if (stages_.begin && chunk.offset == 0) stages_.begin(chunk.input);
      for (std::uint64_t at = 0; stages_.chunk && at < chunk.size; at += base_chunk_size) {
        stages_.chunk(run_of(chunk, at),
                      stages_.encode ? std::string_view(chunk.encoded[at / base_chunk_size]) : "");
      }
      if (chunk.offset != 0 && is_last(chunk)) inputs_[chunk.input].check();
      if (stages_.end && is_last(chunk)) stages_.end(chunk.input);
    }
    if (batch.failure) std::rethrow_exception(batch.failure);
    job_.advance(batch.size);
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

  std::mutex mutex_;
  std::condition_variable changed_;
  std::deque<Batch> batches_;
  /// The bytes of all the batches.
  std::uint64_t held_ = 0;
  SpareBuffers spare_;
  bool consuming_ = false;
  std::size_t next_input_ = 0;
  std::uint64_t next_offset_ = 0;
};

}  // namespace

void stream(std::span<const Input> inputs, const Stages& stages, Job& job) {
  Pipeline pipeline(inputs, stages, job);
  job.run(job.threads(), [&] { pipeline.work(); }, Job::network_threads);
}

}  // namespace tenfold::io
