#include "load/recycler.h"

#include <algorithm>
#include <list>
#include <mutex>

namespace tenfold::loading {

struct Recycler::Spares {
  std::size_t most_kept = 0;
  std::size_t kept = 0;
  /// The newest comes first.
  std::list<io::Block> blocks;
  std::mutex mutex;

  /// Moves the one block of `node` here. It never waits, since a forked child may find the mutex
  /// held for good.
  void keep(std::list<io::Block>& node) {
    const std::unique_lock lock(mutex, std::try_to_lock);
    if (!lock) return;
    kept += node.front().size;
    blocks.splice(blocks.begin(), node);
    for (; kept > most_kept; blocks.pop_back()) kept -= blocks.back().size;
  }

  /// A list of one block, or of none.
  std::list<io::Block> take(std::size_t size) {
    const std::scoped_lock lock(mutex);
    std::list<io::Block> node;
    if (const auto found = std::ranges::find(blocks, size, &io::Block::size);
        found != blocks.end()) {
      node.splice(node.begin(), blocks, found);
      kept -= size;
    }
    return node;
  }
};

Recycler::Recycler(std::size_t most_kept) : spares_(std::make_shared<Spares>()) {
  spares_->most_kept = most_kept;
}

io::Block Recycler::allocate(std::size_t size) {
  // The heap reuses small blocks by itself.
  constexpr std::size_t least_kept = 64 << 10;
  if (size < least_kept || size > spares_->most_kept) return io::allocate(size);
  std::list<io::Block> node = spares_->take(size);
  if (node.empty()) node.push_back(io::allocate(size));
  std::byte* const start = node.front().data.get();
  auto give_back = [node = std::move(node), home = std::weak_ptr(spares_)](std::byte*) mutable {
    if (const auto spares = home.lock()) spares->keep(node);
    node.clear();
  };
  return {{start, std::move(give_back)}, size};
}

}  // namespace tenfold::loading
