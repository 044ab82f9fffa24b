#include "io/chunk_cache.h"

#include <algorithm>

namespace tenfold::io {

std::uint64_t ChunkCache::new_owner() {
  const std::scoped_lock lock(mutex_);
  return owners_++;
}

Buffer ChunkCache::get(const Use& use, const std::function<Buffer()>& decode) {
  const std::shared_ptr<Slot> slot = claim(use);
  const std::scoped_lock lock(slot->mutex);
  if (slot->bytes.empty()) slot->bytes = decode();
  return slot->bytes;
}

std::shared_ptr<ChunkCache::Slot> ChunkCache::claim(const Use& use) {
  const std::scoped_lock lock(mutex_);
  if (const auto known = by_key_.find(use.key); known != by_key_.end()) {
    entries_.splice(entries_.begin(), entries_, known->second);
  } else {
    entries_.push_front({use.key, use.size, use.useful, std::make_shared<Slot>()});
    by_key_.emplace(use.key, entries_.begin());
    size_ += entries_.front().size;
  }
  Entry& entry = entries_.front();
  std::shared_ptr<Slot> slot = entry.slot;
  entry.unused -= std::min(entry.unused, use.wanted);
  if (entry.unused == 0) drop(entries_.begin());
  while (size_ > use.capacity && entries_.size() > 1) drop(std::prev(entries_.end()));
  return slot;
}

void ChunkCache::drop(std::list<Entry>::iterator entry) {
  size_ -= entry->size;
  by_key_.erase(entry->key);
  entries_.erase(entry);
}

}  // namespace tenfold::io
