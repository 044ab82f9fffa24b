/// Pages of memory, through POSIX.
#pragma once

#include <cstddef>
#include <cstdint>

#include "os/files.h"

namespace tenfold::os {

/// The size of the system's ordinary pages.
std::size_t page_size();

enum class Mapping : std::uint8_t { read_only, copy_on_write };

/// These return null if they fail. `offset` is a multiple of the page size.
std::byte* map_file(const Descriptor& file, std::uint64_t offset, std::size_t size, Mapping kind);
std::byte* map_memory(std::size_t size);
void unmap(std::byte* start, std::size_t size);

}  // namespace tenfold::os
