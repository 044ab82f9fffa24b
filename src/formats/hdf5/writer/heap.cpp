#include "formats/hdf5/writer/heap.h"

#include <algorithm>
#include <utility>

#include "core/checked.h"

namespace tenfold::formats::hdf5 {
namespace {

/// The bytes in the prefix of a collection, and also in that of each object in it.
constexpr std::uint64_t heap_prefix_size = 16;
constexpr std::uint64_t smallest_collection = 4096;

}  // namespace

bool GlobalHeapWriter::can_hold(std::string_view text) {
  return std::in_range<std::uint32_t>(text.size()) && text.find('\0') == std::string_view::npos;
}

void GlobalHeapWriter::add(std::string_view text, Record& references) {
  const std::uint64_t size = heap_prefix_size + align_up(text.size(), 8);
  if (!fits(collection_.size(), size, capacity_)) {
    finish();
    capacity_ = std::max(heap_prefix_size + size, smallest_collection);
    collection_.text("GCOL").u32(1).u64(capacity_);
  }
  const std::uint64_t end = collection_.size() + size;
  collection_.u16(++count_).u16(0).u32(0).u64(text.size()).text(text).pad_to(end);
  references.u32(text.size()).u64(address_).u32(count_);
}

Address GlobalHeapWriter::finish() {
  // Object 0 is the free space, if there is room to say so.
  const std::uint64_t free = capacity_ - collection_.size();
  if (free >= heap_prefix_size) collection_.u64(0).u64(free);
  emit_(collection_.pad_to(capacity_).take());
  count_ = 0;
  return address_ += std::exchange(capacity_, 0);
}

}  // namespace tenfold::formats::hdf5
