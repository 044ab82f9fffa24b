#include "os/mappings.h"

#include <sys/mman.h>
#include <unistd.h>

#include "os/platform.h"

namespace tenfold::os {
namespace {

std::byte* or_null(void* address) {
  return address != MAP_FAILED ? static_cast<std::byte*>(address) : nullptr;
}

}  // namespace

std::size_t page_size() { return static_cast<std::size_t>(::sysconf(_SC_PAGESIZE)); }

std::byte* map_file(const Descriptor& file, std::uint64_t offset, std::size_t size, Mapping kind) {
  const bool is_private = kind == Mapping::copy_on_write;
  return or_null(::mmap(nullptr, size, is_private ? PROT_READ | PROT_WRITE : PROT_READ,
                        is_private ? MAP_PRIVATE | flag_to_overcommit() : MAP_SHARED, file.get(),
                        static_cast<off_t>(offset)));
}

std::byte* map_memory(std::size_t size) {
  return or_null(::mmap(nullptr, size, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0));
}

void unmap(std::byte* start, std::size_t size) { ::munmap(start, size); }

}  // namespace tenfold::os
