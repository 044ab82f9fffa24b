#pragma once

#include <tenfold/buffer.h>

#include <cstddef>
#include <cstdint>
#include <memory>
#include <memory_resource>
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

/// Memory for many small objects that all go together, aligned to at most 64 bytes. Unlike a
/// `std::pmr::monotonic_buffer_resource`, a large one lies in huge pages.
class Arena final : public std::pmr::memory_resource {
 private:
  void* do_allocate(std::size_t size, std::size_t alignment) override;
  void do_deallocate(void* /*address*/, std::size_t /*size*/, std::size_t /*alignment*/) override {}
  bool do_is_equal(const memory_resource& other) const noexcept override { return this == &other; }

  std::vector<Block> blocks_;
  /// What is left of the last block.
  void* next_ = nullptr;
  std::size_t left_ = 0;
};

/// Takes over a mapping, to unmap it when the block goes.
Block adopt_mapping(std::byte* address, std::size_t size);

inline bool is_aligned(const void* address, std::size_t alignment) {
  return reinterpret_cast<std::uintptr_t>(address) % alignment == 0;
}

}  // namespace tenfold::io
