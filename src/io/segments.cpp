#include "io/segments.h"

#include <algorithm>
#include <optional>
#include <utility>

#include "core/checked.h"
#include "io/file.h"

namespace tenfold::io {
namespace {

/// Whether one thread should read all of a source. A sequential source that allows overlapping
/// reads can be shared, but its threads then wait for each other a little, which pays only if it is
/// large.
bool is_read_whole(const ByteSource& source) {
  const auto access = source.access();
  return access.sequential && (!access.overlaps || source.size() < 32 << 20);
}

/// What to read at once into memory that is there already. Coarse blocks, such as a row of
/// compressed chunks, are never cut, however large they are.
std::uint64_t direct_step(const ByteSource& source) {
  const std::uint64_t granularity = source.access().granularity;
  return granularity >= 64 << 10 ? align_up(base_chunk_size, granularity) : base_chunk_size;
}

/// Small tensors that lie together in a file are read with one system call.
void open_window_over(std::span<const Input> inputs, std::span<const Segment> task,
                      std::optional<File::Window>& window) {
  constexpr std::uint64_t small = 16 << 10;
  std::uint64_t total = 0;
  for (const Segment& segment : task) total += segment.out.size();
  if (task.size() < 8 || total > task.size() * small) return;
  const auto first = inputs[task.front().input].identity();
  const auto last = inputs[task.back().input].identity();
  const File* file = File::holding(first);
  const std::uint64_t begin = first.offset + task.front().begin;
  const std::uint64_t end = last.offset + task.back().begin + task.back().out.size();
  if (file != nullptr && last.origin == file && begin < end && end - begin <= 2 * total)
    window.emplace(*file, ByteRange{begin, end - begin});
}

}  // namespace

void add_segments(std::span<const Input> inputs, std::size_t input, std::span<std::byte> out,
                  std::vector<Segment>& segments) {
  // Two threads that touch one huge page first would both clear it.
  constexpr std::uint64_t shortest_segment = 4 << 20;
  const ByteSource& source = *inputs[input].source;
  const std::uint64_t step = out.size() <= shortest_segment || is_read_whole(source)
                                 ? out.size()
                                 : align_up(shortest_segment, direct_step(source));
  std::uint64_t begin = 0;
  do {
    segments.push_back({input, begin, out.subspan(begin, std::min(step, out.size() - begin))});
    begin += step;
  } while (begin < out.size());
}

std::size_t task_length(std::span<const Segment> segments) {
  std::size_t count = 0;
  for (std::uint64_t size = 0; count < segments.size() && size < base_chunk_size; ++count)
    size += segments[count].out.size();
  return count;
}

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

void read_task(std::span<const Input> inputs, std::span<const Segment> task, bool is_cold,
               Job& job) {
  const File::DirectReads direct(is_cold);
  File::CheckLater rewrites;
  std::optional<File::Window> window;
  open_window_over(inputs, task, window);
  std::uint64_t unreported = 0;
  for (const auto& [index, begin, out] : task) {
    // The output is there already, so a read can be as long as the source likes.
    const ByteSource& source = *inputs[index].source;
    const bool is_one_read =
        out.size() <= base_chunk_size || (out.size() != source.size() && source.access().overlaps);
    const std::uint64_t step =
        is_one_read ? out.size() : align_up(is_cold ? 4 * base_chunk_size : 1, direct_step(source));
    for (std::uint64_t at = 0; at < out.size(); at += step) {
      if (unreported >= base_chunk_size) job.advance(std::exchange(unreported, 0));
      const auto chunk = out.subspan(at, std::min(step, out.size() - at));
      inputs[index].read(begin + at, chunk);
      unreported += chunk.size();
    }
  }
  rewrites.finish();
  job.advance(unreported);
}

}  // namespace tenfold::io
