#include <fcntl.h>
#include <sched.h>
#include <sys/mman.h>
#include <sys/uio.h>
#include <unistd.h>

#include <algorithm>
#include <cerrno>
#include <cstdio>
#include <string>
#include <thread>

#include "os/mappings.h"
#include "os/platform.h"

namespace tenfold::os {
namespace {

/// The path by which an open file can be reached, even if it has no name.
std::string handle_of(const Descriptor& file) {
  return "/proc/self/fd/" + std::to_string(file.get());
}

}  // namespace

Descriptor create_nameless(const std::filesystem::path& folder, unsigned permissions) {
  Descriptor file(::open(folder.c_str(), O_TMPFILE | O_RDWR | O_CLOEXEC, permissions));
  return file && ::access(handle_of(file).c_str(), F_OK) == 0 ? std::move(file) : Descriptor();
}

bool link_nameless(const Descriptor& file, const std::filesystem::path& name) {
  return os::link(handle_of(file), name);
}

bool swap_names(const std::filesystem::path& a, const std::filesystem::path& b) {
  return ::renameat2(AT_FDCWD, a.c_str(), AT_FDCWD, b.c_str(), RENAME_EXCHANGE) == 0;
}

bool reserve(const Descriptor& file, std::uint64_t size) {
  return ::fallocate(file.get(), 0, 0, static_cast<off_t>(size)) == 0;
}

void start_writeback(const Descriptor& file, std::uint64_t offset, std::uint64_t size) {
  ::sync_file_range(file.get(), static_cast<off_t>(offset), static_cast<off_t>(size),
                    SYNC_FILE_RANGE_WRITE);
}

Descriptor open_direct(const Descriptor& file) {
  return Descriptor(::open(handle_of(file).c_str(), O_RDONLY | O_DIRECT | O_CLOEXEC));
}

bool is_cached(const Descriptor& file, std::uint64_t offset) {
  std::byte* const page = map_file(file, offset - offset % page_size(), 1, Mapping::read_only);
  if (page == nullptr) return true;
  unsigned char state = 1;
  const bool is_absent = ::mincore(page, 1, &state) == 0 && (state & 1) == 0;
  unmap(page, 1);
  if (is_absent) return false;
  // To a user who may not write the file, mincore says that every page is cached.
  const iovec one_byte{.iov_base = &state, .iov_len = 1};
  return ::preadv2(file.get(), &one_byte, 1, static_cast<off_t>(offset), RWF_NOWAIT) >= 0 ||
         errno != EAGAIN;
}

void prefetch(const Descriptor& file, std::uint64_t offset, std::uint64_t size) {
  // One call starts no more than a read-ahead window, which can be as small as this.
  constexpr std::uint64_t window = 128 << 10;
  for (std::uint64_t done = 0; done < size; done += window) {
    ::posix_fadvise(file.get(), static_cast<off_t>(offset + done),
                    static_cast<off_t>(std::min(window, size - done)), POSIX_FADV_WILLNEED);
  }
}

void evict(const Descriptor& file, std::uint64_t offset, std::uint64_t size) {
  ::posix_fadvise(file.get(), static_cast<off_t>(offset), static_cast<off_t>(size),
                  POSIX_FADV_DONTNEED);
}

std::chrono::nanoseconds file_clock() {
  timespec now{};
  ::clock_gettime(CLOCK_REALTIME_COARSE, &now);
  return std::chrono::seconds(now.tv_sec) + std::chrono::nanoseconds(now.tv_nsec);
}

void prefer_huge_pages(std::span<std::byte> pages) {
  ::madvise(pages.data(), pages.size(), MADV_HUGEPAGE);
}

void release_pages(std::span<std::byte> pages) {
  ::madvise(pages.data(), pages.size(), MADV_DONTNEED);
}

void drop_file_pages(std::span<std::byte> pages) { release_pages(pages); }

int flag_to_overcommit() { return MAP_NORESERVE; }

unsigned allowed_cpus() {
  cpu_set_t cpus;
  return ::sched_getaffinity(0, sizeof(cpus), &cpus) == 0 ? static_cast<unsigned>(CPU_COUNT(&cpus))
                                                          : std::thread::hardware_concurrency();
}

}  // namespace tenfold::os
