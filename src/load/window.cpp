#include "load/window.h"

#include "core/fail.h"

namespace tenfold::loading {
namespace {

std::vector<io::Input> inputs_of(std::span<const Window::Tensor> tensors) {
  std::vector<io::Input> inputs;
  inputs.reserve(tensors.size());
  for (const Window::Tensor& tensor : tensors) inputs.push_back(tensor.input);
  return inputs;
}

}  // namespace

Window::Window(std::vector<Tensor> tensors, std::uint64_t read_ahead, const Execution& execution)
    : tensors_(std::move(tensors)),
      read_ahead_(read_ahead),
      reader_(inputs_of(tensors_), execution) {}

std::size_t Window::advance(const Place& place) {
  if (reader_.is_forked())
    fail(ErrorKind::invalid_argument, "the stream was made before a fork; make a new one here");
  const Tensor& next = tensors_[position_];
  const auto has_room = [&] {
    return placed_ == position_ || held_ - next.size + tensors_[placed_].size <= read_ahead_;
  };
  // Nothing is read past a tensor that will end the stream.
  while (placed_ < tensors_.size() && !tensors_[placed_].fault && has_room()) {
    std::span<std::byte> out;
    try {
      out = place(placed_);
    } catch (...) {
      tensors_[placed_].fault = std::current_exception();
      break;
    }
    reader_.start_next(out);
    held_ += tensors_[placed_++].size;
  }
  if (next.fault) std::rethrow_exception(next.fault);
  const std::size_t complete = reader_.wait(position_++);
  held_ -= next.size;
  return complete;
}

}  // namespace tenfold::loading
