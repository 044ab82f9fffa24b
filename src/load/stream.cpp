#include <tenfold/stream.h>

#include <algorithm>

#include "core/fail.h"
#include "load/arrays.h"
#include "load/recycler.h"
#include "load/window.h"
#include "transforms/spared.h"

namespace tenfold {

class ArrayStream::State {
 public:
  State(Archive archive, const LoadOptions& options, std::uint64_t read_ahead)
      : archive_(std::move(archive)),
        entries_(archive_.begin(), archive_.size()),
        options_(options),
        spared_(options.dtype ? transforms::spared_from_cast(archive_, options.execution)
                              : transforms::Names()),
        arrays_(archive_.size()),
        memory_(std::min<std::uint64_t>(read_ahead, 64 << 20)),
        window_(plan(), read_ahead, options.execution) {}

  std::optional<Item> next() {
    if (window_.is_at_end()) return std::nullopt;
    const std::size_t i = window_.position();
    window_.advance([this](std::size_t position) { return place(position); });
    return Item{entries_[i].name, std::move(arrays_[i])};
  }

 private:
  std::vector<loading::Window::Tensor> plan() {
    // A mapping of a whole file would keep every page that was ever touched.
    loading::ArrayPlanner planner(options_, false);
    std::vector<loading::Window::Tensor> tensors(entries_.size());
    for (std::size_t i = 0; i < entries_.size(); ++i) {
      const Archive::Entry& entry = entries_[i];
      try {
        const SourcePtr source = in_tensor(entry.name, [&] {
          return planner.plan(entry.tensor, true, !spared_.contains(entry.name), arrays_[i]);
        });
        tensors[i] = {.input = {source, entry.name}, .size = arrays_[i].extent};
        // A process may have only so many mappings, so it is made again when its turn is near.
        if (!source) arrays_[i].data = nullptr;
        is_mapped_.push_back(!source);
      } catch (const Error&) {
        tensors[i].fault = std::current_exception();
        break;
      }
    }
    return tensors;
  }

  std::span<std::byte> place(std::size_t i) {
    if (is_mapped_[i]) {
      const Archive::Entry& entry = entries_[i];
      LoadOptions alone{.memory = options_.memory, .dtype = options_.dtype, .cast = options_.cast};
      if (spared_.contains(entry.name)) alone.dtype.reset();
      arrays_[i] = in_tensor(entry.name, [&] { return load(entry.tensor, alone); });
      entry.tensor.prefetch();
      return {};
    }
    const io::Block block = memory_.allocate(arrays_[i].extent);
    arrays_[i].data = block.data;
    return block.bytes();
  }

  Archive archive_;
  std::span<const Archive::Entry> entries_;
  LoadOptions options_;
  transforms::Names spared_;
  std::vector<Array> arrays_;
  std::vector<bool> is_mapped_;
  loading::Recycler memory_;
  /// Last, so that its reads stop before their memory goes.
  loading::Window window_;
};

ArrayStream::ArrayStream(Archive archive, const LoadOptions& options, std::uint64_t read_ahead)
    : state_(std::make_unique<State>(std::move(archive), options, read_ahead)) {}
ArrayStream::ArrayStream(ArrayStream&& other) noexcept = default;
ArrayStream& ArrayStream::operator=(ArrayStream&& other) noexcept = default;
ArrayStream::~ArrayStream() = default;

std::optional<ArrayStream::Item> ArrayStream::next() {
  // At the end or at a fault, the state goes, and its threads with it.
  auto state = std::move(state_);
  auto item = state ? state->next() : std::nullopt;
  if (item) state_ = std::move(state);
  return item;
}

}  // namespace tenfold
