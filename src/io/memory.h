#pragma once

#include <tenfold/buffer.h>

#include <cstddef>
#include <cstdint>
#include <memory>
#include <span>
#include <vector>

namespace tenfold::io {

/// Writable memory with shared ownership.
struct Block {
  std::shared_ptr<std::byte> data{};
  std::size_t size = 0;

  std::span<std::byte> bytes() const { return {data.get(), size}; }
  Buffer buffer() const { return {bytes(), data}; }
};

/// Uninitialised, aligned to 64 bytes, and never null.
Block allocate(std::size_t size);

/// Blocks that will be filled once and kept. They lie side by side in huge pages, which are ten
/// times cheaper to touch first. Still, each gives its memory back when it goes, or if it is small,
/// when its neighbours within 64 KiB have gone too.
std::vector<Block> allocate_together(std::span<const std::uint64_t> sizes);

/// Takes over a mapping, to unmap it when the block goes.
Block adopt_mapping(std::byte* address, std::size_t size);

inline bool is_aligned(const void* address, std::size_t alignment) {
  return reinterpret_cast<std::uintptr_t>(address) % alignment == 0;
}

}  // namespace tenfold::io
