/// What Linux offers beyond POSIX. A build takes these from platform/linux.cpp or from
/// platform/posix.cpp, which does each in a portable way or declines. No result depends on which.
#pragma once

#include <chrono>
#include <cstddef>
#include <cstdint>
#include <filesystem>
#include <span>

#include "os/files.h"

namespace tenfold::os {

/// A file in `folder` that has no name until `link_nameless`; none where there are no such files.
Descriptor create_nameless(const std::filesystem::path& folder, unsigned permissions);
bool link_nameless(const Descriptor& file, const std::filesystem::path& name);
/// Makes two files or folders change places in one step.
bool swap_names(const std::filesystem::path& a, const std::filesystem::path& b);

/// Sets the disk's space for the file aside.
bool reserve(const Descriptor& file, std::uint64_t size);
/// A hint to start the bytes for the disk.
void start_writeback(const Descriptor& file, std::uint64_t offset, std::uint64_t size);

/// The same file, for reads of whole blocks that go past the page cache.
Descriptor open_direct(const Descriptor& file);
/// Whether the page cache has the page at this offset. True if that cannot be told.
bool is_cached(const Descriptor& file, std::uint64_t offset);
/// Hints to start reading a range into the page cache, and to drop it from there.
void prefetch(const Descriptor& file, std::uint64_t offset, std::uint64_t size);
void evict(const Descriptor& file, std::uint64_t offset, std::uint64_t size);

/// A file that is written now is stamped no earlier than this. Since 1970.
std::chrono::nanoseconds file_clock();

/// A hint for whole pages of a mapping.
void prefer_huge_pages(std::span<std::byte> pages);
/// Gives whole pages of `map_memory` back. Their contents are lost, and their addresses stay taken.
void release_pages(std::span<std::byte> pages);
/// A hint that the process need not keep these pages of a read-only mapping.
void drop_file_pages(std::span<std::byte> pages);
/// For mmap: do not count a private mapping against the system's memory until it is written to.
int flag_to_overcommit();

/// How many CPUs the scheduler lets the process run on.
unsigned allowed_cpus();

}  // namespace tenfold::os
