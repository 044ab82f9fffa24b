#pragma once

#include <cstddef>
#include <cstdint>
#include <exception>
#include <functional>
#include <span>
#include <vector>

#include "io/read_ahead.h"

namespace tenfold::loading {

/// The order of a stream: which tensors are read ahead, and whose turn it is.
class Window {
 public:
  struct Tensor {
    /// Without a source if nothing is to be read.
    io::Input input{};
    /// What it counts for against `read_ahead`.
    std::uint64_t size = 0;
    /// Why it cannot be loaded, if it cannot.
    std::exception_ptr fault{};
  };
  /// Gives the memory for the tensor at a position.
  using Place = std::function<std::span<std::byte>(std::size_t position)>;

  Window(std::vector<Tensor> tensors, std::uint64_t read_ahead, const Execution& execution);

  /// The position of the tensor whose turn is next.
  std::size_t position() const { return position_; }
  bool is_at_end() const { return position_ == tensors_.size(); }

  /// Places the tensors that there is now room for, waits for the next one, and moves past it.
  /// Throws its fault. Returns how many of the first tensors have been read.
  std::size_t advance(const Place& place);

 private:
  std::vector<Tensor> tensors_;
  std::uint64_t read_ahead_;
  io::ReadAhead reader_;
  std::size_t position_ = 0;
  std::size_t placed_ = 0;
  /// The bytes of the placed tensors from `position_` on.
  std::uint64_t held_ = 0;
};

}  // namespace tenfold::loading
