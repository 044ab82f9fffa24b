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
#include "io/memory.h"
#include "io/segments.h"
#include "io/source.h"

namespace tenfold::io {
namespace {

template <class Body>
auto naming(const Input& input, Body body) {
  return input.tensor ? in_tensor(*input.tensor, body) : body();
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
  std::vector<Segment> segments;
  segments.reserve(inputs.size());
  for (std::size_t i = 0; i < inputs.size(); ++i) add_segments(inputs, i, outputs[i], segments);
  std::vector<std::span<const Segment>> tasks;
  for (std::span<const Segment> rest = segments; !rest.empty();
       rest = rest.subspan(tasks.back().size()))
    tasks.push_back(rest.first(task_length(rest)));

  const bool is_cold = is_mostly_cold(inputs, total);
  Job job(execution, total);
  if (is_cold) job.expect_waiting();
  job.for_each(tasks.size(), [&](std::size_t task) {
    read_task(inputs, tasks[task], is_cold, job);
    for (const auto& [index, begin, out] : tasks[task]) {
      if (unread[index].fetch_sub(out.size()) == out.size()) inputs[index].check();
    }
  });
  job.report();
}

}  // namespace tenfold::io
