#include "io/memory.h"

#include <algorithm>
#include <new>
#include <utility>

#include "core/checked.h"
#include "os/mappings.h"
#include "os/platform.h"

namespace tenfold::io {
namespace {

constexpr std::size_t cache_line = 64;
constexpr std::size_t huge_page = 2 << 20;
constexpr std::size_t large = 64 << 10;

/// `size` bytes that start on a huge page.
Block map_arena(std::size_t size) {
  const std::size_t mapped = checked_add(align_up(size, huge_page), huge_page);
  std::byte* const start = os::map_memory(mapped);
  if (start == nullptr) throw std::bad_alloc();
  const Block mapping = adopt_mapping(start, mapped);
  void* address = start;
  std::size_t space = mapped;
  std::align(huge_page, size, address, space);
  const Block arena{{mapping.data, static_cast<std::byte*>(address)}, size};
  os::prefer_huge_pages(arena.bytes());
  return arena;
}

}  // namespace

Block adopt_mapping(std::byte* address, std::size_t size) {
  return {{address, [size](std::byte* start) { os::unmap(start, size); }}, size};
}

Block allocate(std::size_t size) {
  if (size >= 2 * huge_page) return map_arena(size);
  std::size_t space = checked_add(size, cache_line);
  // NOLINTNEXTLINE(modernize-avoid-c-arrays): one allocation holds the count and the bytes.
  const auto owner = std::make_shared_for_overwrite<std::byte[]>(space);
  void* start = owner.get();
  return {{owner, static_cast<std::byte*>(std::align(cache_line, size, start, space))}, size};
}

void* Arena::do_allocate(std::size_t size, std::size_t alignment) {
  if (next_ == nullptr || std::align(alignment, size, next_, left_) == nullptr) {
    const std::size_t usual =
        blocks_.empty() ? 4096 : std::min(4 * blocks_.back().size, 4 * huge_page);
    const Block& block = blocks_.emplace_back(io::allocate(std::max(size, usual)));
    next_ = block.data.get();
    left_ = block.size;
  }
  left_ -= size;
  return std::exchange(next_, static_cast<std::byte*>(next_) + size);
}

std::vector<Block> allocate_together(std::span<const std::uint64_t> sizes) {
  // A group is one large block, or a run of small ones. It takes whole pages.
  struct Group {
    std::size_t end = 0;
    std::uint64_t size = 0;
  };
  const auto padded = [](std::uint64_t size) {
    return align_up(size + (size == 0 ? 1 : 0), cache_line);
  };
  const std::size_t page = os::page_size();
  std::vector<Group> groups;
  for (std::size_t i = 0; i < sizes.size(); ++i) {
    if (groups.empty() || !fits(groups.back().size, padded(sizes[i]), large)) groups.emplace_back();
    groups.back() = {i + 1, groups.back().size + padded(sizes[i])};
  }
  std::uint64_t total = 0;
  for (const Group& group : groups) total = checked_add(total, align_up(group.size, page));

  std::vector<Block> blocks;
  blocks.reserve(sizes.size());
  if (total < huge_page) {
    for (const auto size : sizes) blocks.push_back(allocate(size));
    return blocks;
  }
  const Block arena = map_arena(total);
  std::byte* next = arena.data.get();
  for (const Group& group : groups) {
    const std::size_t pages = align_up(group.size, page);
    const std::shared_ptr<std::byte> owner(
        next, [share = arena.data, pages](std::byte* start) { os::release_pages({start, pages}); });
    for (std::byte* at = next; blocks.size() < group.end; at += padded(blocks.back().size))
      blocks.push_back({{owner, at}, sizes[blocks.size()]});
    next += pages;
  }
  return blocks;
}

}  // namespace tenfold::io
