// `read_all` fills memory that the caller has already. The inputs are cut into segments of a few
// MiB, small ones are grouped, and threads take these tasks in any order. Whichever thread finishes
// an input checks its checksum.
#include "io/read.h"

#include <algorithm>
#include <atomic>
#include <bit>
#include <cstring>
#include <utility>
#include <vector>

#include "core/checked.h"
#include "io/file.h"
#include "io/memory.h"
#include "io/source.h"

namespace tenfold::io {
namespace {

template <class Body>
auto naming(const Input& input, Body body) {
  return input.tensor ? in_tensor(*input.tensor, body) : body();
}

struct Segment {
  std::size_t input;
  std::uint64_t begin;
  std::uint64_t end;
};

/// Whether one thread should read all of a source. A sequential source that allows overlapping
/// reads can be shared, but its threads then wait for each other a little, which pays only if it is
/// large.
bool is_read_whole(const ByteSource& source) {
  const auto access = source.access();
  return access.sequential && (!access.overlaps || source.size() < 32 << 20);
}

/// Whether most of the bytes lie in files as they read, and are not cached. A few are sampled.
bool is_mostly_cold(std::span<const Input> inputs, std::uint64_t total) {
  constexpr std::uint64_t samples = 7;
  if (total < 32 << 20 || total / inputs.size() < 256 << 10) return false;
  std::uint64_t cold = 0;
  std::uint64_t position = total / samples / 2;
  for (const Input& input : inputs) {
    for (; position < input.source->size(); position += total / samples) {
      const auto identity = input.identity();
      const File* file = File::holding(identity);
      cold += file != nullptr && !file->is_cached(identity.offset + position) ? 1U : 0U;
    }
    position -= input.source->size();
  }
  return 2 * cold > samples;
}

/// What to read at once into memory that is there already. Coarse blocks, such as a row of
/// compressed chunks, are never cut, however large they are.
std::uint64_t direct_step(const ByteSource& source) {
  const std::uint64_t granularity = source.access().granularity;
  return granularity >= 64 << 10 ? align_up(base_chunk_size, granularity) : base_chunk_size;
}

/// Cuts the inputs into segments, and groups small neighbours so that each task is worth taking.
std::vector<std::vector<Segment>> plan_tasks(std::span<const Input> inputs) {
  // Two threads that touch one huge page first would both clear it.
  constexpr std::uint64_t shortest_segment = 4 << 20;
  std::vector<std::vector<Segment>> tasks;
  std::uint64_t in_task = base_chunk_size;
  for (std::size_t i = 0; i < inputs.size(); ++i) {
    const ByteSource& source = *inputs[i].source;
    const std::uint64_t size = source.size();
    const std::uint64_t step =
        is_read_whole(source) ? size : align_up(shortest_segment, direct_step(source));
    std::uint64_t begin = 0;
    do {
      const std::uint64_t length = std::min(step, size - begin);
      if (in_task >= base_chunk_size) {
        tasks.emplace_back();
        in_task = 0;
      }
      tasks.back().push_back({i, begin, begin + length});
      in_task += length;
      begin += length;
    } while (begin < size);
  }
  return tasks;
}

}  // namespace

void Input::read(std::uint64_t offset, std::span<std::byte> out) const {
  naming(*this, [&] { source->read(offset, out); });
}

void Input::check() const {
  naming(*this, [&] { source->check(); });
}

ByteSource::Identity Input::identity() const {
  return naming(*this, [&] { return source->identity(); });
}

std::optional<Buffer> Input::in_memory() const {
  return naming(*this, [&] { return io::in_memory(*source); });
}

std::vector<std::size_t> first_of_same_storage(std::span<const Input> inputs) {
  std::vector<ByteSource::Identity> identities;
  identities.reserve(inputs.size());
  for (const Input& input : inputs) identities.push_back(input.identity());
  const auto is_same = [&](std::size_t a, std::size_t b) {
    return identities[a].has_bytes_of(identities[b]) &&
           inputs[a].source->size() == inputs[b].source->size();
  };
  // A hash table with open addressing, since a file may have millions of tensors.
  constexpr auto free = ~std::uint32_t{0};
  std::vector<std::uint32_t> slots(std::bit_ceil(2 * inputs.size() + 1), free);
  std::vector<std::size_t> first(inputs.size());
  for (std::uint32_t i = 0; i < inputs.size(); ++i) {
    std::size_t slot = (identities[i].hash() + inputs[i].source->size()) % slots.size();
    while (slots[slot] != free && !is_same(slots[slot], i)) slot = (slot + 1) % slots.size();
    if (slots[slot] == free) slots[slot] = i;
    first[i] = slots[slot];
  }
  return first;
}

bool same_bytes(const Input& a, const Input& b) {
  const std::uint64_t size = a.source->size();
  if (size != b.source->size()) return false;
  const std::uint64_t step = std::min(size, std::max(chunk_size(*a.source), chunk_size(*b.source)));
  const Block block = allocate(2 * step);
  for (std::uint64_t offset = 0; offset < size; offset += step) {
    const std::uint64_t count = std::min(step, size - offset);
    a.read(offset, block.bytes().first(count));
    b.read(offset, block.bytes().subspan(step, count));
    if (std::memcmp(block.data.get(), block.data.get() + step, count) != 0) return false;
    Job::poll();
  }
  return true;
}

std::uint64_t chunk_size(const ByteSource& source) {
  return align_up(std::clamp<std::uint64_t>(source.access().granularity, 1, 16 << 20),
                  base_chunk_size);
}

void read_chunks(const ByteSource& source,
                 const std::function<void(std::span<const std::byte>)>& consume) {
  const Block block = allocate(std::min(chunk_size(source), source.size()));
  for (std::uint64_t offset = 0; offset < source.size(); offset += block.size) {
    const auto chunk = block.bytes().first(std::min(block.size, source.size() - offset));
    source.read(offset, chunk);
    consume(chunk);
  }
  source.check();
}

void read_all(std::span<const Input> inputs, std::span<const std::span<std::byte>> outputs,
              const Execution& execution) {
  std::uint64_t total = 0;
  std::vector<std::atomic<std::uint64_t>> unread(outputs.size());
  for (std::size_t i = 0; i < outputs.size(); ++i) total += unread[i] = outputs[i].size();
  const auto tasks = plan_tasks(inputs);
  const bool is_cold = is_mostly_cold(inputs, total);
  Job job(execution, total);
  if (is_cold) job.expect_waiting();
  job.for_each(tasks.size(), [&](std::size_t task) {
    const File::DirectReads direct(is_cold);
    File::CheckLater rewrites;
    std::uint64_t unreported = 0;
    for (const auto [index, begin, end] : tasks[task]) {
      // The output is there already, so a read can be as long as the source likes.
      const ByteSource& source = *inputs[index].source;
      const bool is_whole = end - begin == source.size();
      const std::uint64_t step =
          !is_whole && source.access().overlaps
              ? end - begin
              : align_up(is_cold ? 4 * base_chunk_size : 1, direct_step(source));
      for (std::uint64_t offset = begin; offset < end; offset += step) {
        if (unreported >= base_chunk_size) job.advance(std::exchange(unreported, 0));
        const auto chunk = outputs[index].subspan(offset, std::min(step, end - offset));
        inputs[index].read(offset, chunk);
        unreported += chunk.size();
      }
      if (unread[index].fetch_sub(end - begin) == end - begin) inputs[index].check();
    }
    rewrites.finish();
    job.advance(unreported);
  });
  job.report();
}

}  // namespace tenfold::io
