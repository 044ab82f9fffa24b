#pragma once

#include <cstddef>
#include <functional>
#include <span>
#include <string>

#include "io/job.h"
#include "io/read.h"
#include "io/sink.h"

namespace tenfold::io {

/// The most that `stream` holds in memory, whatever the number of threads.
constexpr std::uint64_t most_bytes_in_flight = 256 << 20;

/// What `stream` does with the inputs. Any of these may be left out.
struct Stages {
  /// Runs on many threads at once, on consecutive runs of `base_chunk_size` bytes of an input, so
  /// that what it makes does not depend on the thread count.
  std::function<std::string(std::size_t input, std::span<const std::byte> bytes)> encode{};

  /// These run one at a time and in order, though not always on one thread.
  std::function<void(std::size_t input)> begin{};
  std::function<void(std::span<const std::byte> bytes, std::string_view encoded)> chunk{};
  std::function<void(std::size_t input)> end{};

  /// Each run takes its place here after `chunk`. Many threads then store the runs at once.
  Sink* sink = nullptr;
  /// What goes to the sink in place of `bytes`: a part of those, or of `encoded`.
  std::function<std::span<const std::byte>(std::span<const std::byte> bytes,
                                           std::string_view encoded)>
      stored_form{};
};

/// Passes the inputs through the stages in bounded memory, reading ahead on the job's threads.
/// Checksums are checked before `end`. Of several faults, the earliest is thrown.
void stream(std::span<const Input> inputs, const Stages& stages, Job& job);

}  // namespace tenfold::io
