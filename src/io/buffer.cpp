#include <tenfold/buffer.h>

#include <algorithm>

#include "core/checked.h"
#include "io/file.h"
#include "io/memory.h"

namespace tenfold {

Buffer Buffer::copy_of(std::span<const std::byte> bytes) {
  const io::Block block = io::allocate(bytes.size());
  std::ranges::copy(bytes, block.data.get());
  return block.buffer();
}

Buffer Buffer::map(const std::filesystem::path& path) {
  if (auto mapping = io::File(path).view()) return *mapping;
  throw Error(ErrorKind::io, "cannot map it").in_file(path.native());
}

Buffer Buffer::slice(std::size_t offset, std::size_t size) const {
  require_fits(offset, size, bytes_.size());
  return {bytes_.subspan(offset, size), owner_};
}

Buffer Buffer::slice(std::span<const std::byte> range) const {
  if (range.empty()) return slice(0, 0);
  // A range that starts before the buffer wraps around to a huge offset.
  return slice(
      reinterpret_cast<std::uintptr_t>(range.data()) - reinterpret_cast<std::uintptr_t>(data()),
      range.size());
}

void Buffer::check_view(std::size_t element_size, std::size_t alignment) const {
  if (size() % element_size != 0) {
    fail(ErrorKind::invalid_argument, "{} bytes are not a whole number of {}-byte elements", size(),
         element_size);
  }
  if (!empty() && !io::is_aligned(data(), alignment)) {
    fail(ErrorKind::invalid_argument,
         "the bytes are not aligned to {} for a view; copy them with to_vector or read_into",
         alignment);
  }
}

}  // namespace tenfold
