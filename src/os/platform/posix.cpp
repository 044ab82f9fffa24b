#include <sys/mman.h>

#include <cerrno>
#include <thread>

#include "os/platform.h"

namespace tenfold::os {
namespace {

bool decline() {
  errno = ENOTSUP;
  return false;
}

}  // namespace

Descriptor create_nameless(const std::filesystem::path& /*folder*/, unsigned /*permissions*/) {
  return Descriptor();
}

bool link_nameless(const Descriptor& /*file*/, const std::filesystem::path& /*name*/) {
  return decline();
}

bool swap_names(const std::filesystem::path& /*a*/, const std::filesystem::path& /*b*/) {
  return decline();
}

// Where a file system cannot reserve space, posix_fallocate writes the whole file instead.
bool reserve(const Descriptor& /*file*/, std::uint64_t /*size*/) { return decline(); }

void start_writeback(const Descriptor& /*file*/, std::uint64_t /*offset*/, std::uint64_t /*size*/) {
}

Descriptor open_direct(const Descriptor& /*file*/) { return Descriptor(); }

bool is_cached(const Descriptor& /*file*/, std::uint64_t /*offset*/) { return true; }

// posix_fadvise is optional, and some systems lack it.
void prefetch(const Descriptor& /*file*/, std::uint64_t /*offset*/, std::uint64_t /*size*/) {}
void evict(const Descriptor& /*file*/, std::uint64_t /*offset*/, std::uint64_t /*size*/) {}

std::chrono::nanoseconds file_clock() {
  constexpr std::chrono::milliseconds longest_tick(10);
  return std::chrono::system_clock::now().time_since_epoch() - longest_tick;
}

void prefer_huge_pages(std::span<std::byte> /*pages*/) {}

void release_pages(std::span<std::byte> pages) {
  // Fresh pages take the place of the old. If that fails, the old ones merely stay.
  [[maybe_unused]] const void* fresh = ::mmap(pages.data(), pages.size(), PROT_READ | PROT_WRITE,
                                              MAP_PRIVATE | MAP_ANONYMOUS | MAP_FIXED, -1, 0);
}

void drop_file_pages(std::span<std::byte> pages) {
  ::posix_madvise(pages.data(), pages.size(), POSIX_MADV_DONTNEED);
}

int flag_to_overcommit() { return 0; }

unsigned allowed_cpus() { return std::thread::hardware_concurrency(); }

}  // namespace tenfold::os
