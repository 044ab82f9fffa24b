/// The steps of filling memory that is there already, which `read_all` and `ReadAhead` share.
#pragma once

#include <cstddef>
#include <cstdint>
#include <span>
#include <vector>

#include "io/job.h"
#include "io/read.h"

namespace tenfold::io {

/// A run of an input's bytes, and where they go.
struct Segment {
  std::size_t input;
  std::uint64_t begin;
  std::span<std::byte> out;
};

/// Cuts an input into segments of a few MiB, which threads may read in any order. An empty input
/// has one.
void add_segments(std::span<const Input> inputs, std::size_t input, std::span<std::byte> out,
                  std::vector<Segment>& segments);

/// How many of the first segments make a task that is worth a thread's taking.
std::size_t task_length(std::span<const Segment> segments);

/// Whether most of the bytes lie in files as they read, and are not cached. A few are sampled.
bool is_mostly_cold(std::span<const Input> inputs, std::uint64_t total);

/// Reads a task's segments on this thread, and counts them on the job. It checks no checksum.
void read_task(std::span<const Input> inputs, std::span<const Segment> task, bool is_cold,
               Job& job);

}  // namespace tenfold::io
