#pragma once

#include <tenfold/execution.h>

#include <cstddef>
#include <memory>
#include <span>
#include <vector>

#include "core/fork.h"
#include "io/read.h"

namespace tenfold::io {

/// Fills the outputs of inputs in order, on threads of its own, while its owner does other things.
/// Memory is bounded by the owner, who gives each output only when there is room for it. For one
/// thread at a time.
class ReadAhead {
 public:
  /// An input without a source is only a place in the order. The hooks are called during `wait`.
  ReadAhead(std::vector<Input> inputs, Execution execution);
  ReadAhead(const ReadAhead&) = delete;
  ReadAhead& operator=(const ReadAhead&) = delete;
  /// Stops the reads. Nothing writes to an output after this.
  ~ReadAhead();

  /// Starts reading the next input. The output must outlive this object, or its own `wait`.
  void start_next(std::span<std::byte> out);

  /// Waits until an input that was started is read and its checksum checked, and throws its fault
  /// if it has one. Returns how many of the first inputs are complete.
  std::size_t wait(std::size_t input);

  /// Whether this is a forked child, which has none of the threads.
  bool is_forked() const { return fork_depth_ != fork_depth(); }

 private:
  class Readers;

  Execution execution_;
  std::unique_ptr<Readers> readers_;
  unsigned fork_depth_ = fork_depth();
};

}  // namespace tenfold::io
