#include "io/file.h"

#include <fcntl.h>
#include <sys/mman.h>

#include <array>
#include <cerrno>
#include <cstring>
#include <utility>

#include "core/checked.h"

namespace tenfold::io {
namespace {

Descriptor open_to_read(const std::filesystem::path& path) {
  // O_NONBLOCK keeps a named pipe from hanging the call; regular files ignore it.
  Descriptor descriptor(::open(path.c_str(), O_RDONLY | O_CLOEXEC | O_NONBLOCK));
  if (!descriptor) fail_system("open it", path);
  return descriptor;
}

struct stat status_of(int fd, const std::filesystem::path& path) {
  struct stat status{};
  if (::fstat(fd, &status) != 0) fail_system("open it", path);
  return status;
}

bool is_same(const struct stat& a, const struct stat& b) {
  return a.st_dev == b.st_dev && a.st_ino == b.st_ino && a.st_mtim.tv_sec == b.st_mtim.tv_sec &&
         a.st_mtim.tv_nsec == b.st_mtim.tv_nsec;
}

thread_local bool reads_directly = false;

}  // namespace

File::DirectReads::DirectReads(bool wanted) { reads_directly = wanted; }
File::DirectReads::~DirectReads() { reads_directly = false; }

File::File(const std::filesystem::path& path) : File(open_to_read(path), path) {
  if (!may_hold(held_)) held_ = Descriptor();
}

File::File(Descriptor descriptor, std::filesystem::path name)
    : name_(std::move(name)),
      absolute_(std::filesystem::absolute(name_)),
      held_(std::move(descriptor)),
      status_(status_of(held_.get(), name_)) {
  if (!S_ISREG(status_.st_mode)) {
    throw Error(ErrorKind::io, "it is not a regular file; tensors are read by position")
        .in_file(name_.native());
  }
}

const File* File::holding(const Identity& identity) {
  return identity.origin != nullptr && typeid(*identity.origin) == typeid(File)
             ? static_cast<const File*>(identity.origin)
             : nullptr;
}

int File::descriptor(Descriptor& spare) const {
  if (held_) return held_.get();
  spare = open_to_read(absolute_);
  if (!is_same(status_of(spare.get(), name_), status_)) {
    throw Error(ErrorKind::io, "the file was replaced after it was opened").in_file(name());
  }
  return spare.get();
}

std::function<bool()> File::is_unchanged() const {
  return [path = absolute_, then = status_] {
    struct stat now{};
    return ::stat(path.c_str(), &now) == 0 && is_same(now, then);
  };
}

bool File::is_cached(std::uint64_t offset) const {
  const auto page =
      offset < size() ? map(offset - offset % page_size(), 1, PROT_READ, MAP_SHARED) : std::nullopt;
  unsigned char state = 1;
  return !page || ::mincore(page->data.get(), 1, &state) != 0 || (state & 1) != 0;
}

bool File::read_directly(int fd, std::uint64_t offset, std::span<std::byte> out) const {
  // Offsets, lengths and addresses must all be whole blocks. So most is read to the first whole
  // block of `out` and moved into place, and the end goes through a buffer.
  constexpr std::uint64_t block = 4096;
  const Descriptor direct(
      ::open(fmt::format("/proc/self/fd/{}", fd).c_str(), O_RDONLY | O_DIRECT | O_CLOEXEC));
  const auto fill = [&](std::byte* to, std::uint64_t from, std::uint64_t count,
                        std::uint64_t needed) {
    return std::cmp_greater_equal(::pread(direct.get(), to, count, static_cast<off_t>(from)),
                                  needed);
  };
  const std::uint64_t lead = offset % block;
  std::byte* const first_block =
      out.data() + (0 - reinterpret_cast<std::uintptr_t>(out.data())) % block;
  const std::uint64_t most = (out.size() / block - 1) * block;
  if (!direct || !fill(first_block, offset - lead, most, most)) return false;
  std::memmove(out.data(), first_block + lead, most - lead);
  alignas(block) std::array<std::byte, 3 * block> tail{};
  const auto rest = out.subspan(most - lead);
  if (!fill(tail.data(), offset - lead + most, tail.size(), rest.size())) return false;
  std::memcpy(rest.data(), tail.data(), rest.size());
  return true;
}

void File::do_read(std::uint64_t offset, std::span<std::byte> out) const {
  Descriptor spare;
  const int fd = descriptor(spare);
  if (reads_directly && out.size() >= 256 << 10 && read_directly(fd, offset, out)) return;
  while (!out.empty()) {
    const auto count = ::pread(fd, out.data(), out.size(), static_cast<off_t>(offset));
    if (count < 0 && errno == EINTR) continue;
    if (count < 0) fail_system("read it", name_);
    if (count == 0) throw Error(ErrorKind::io, "the file shrank after it was opened", offset);
    offset += static_cast<std::uint64_t>(count);
    out = out.subspan(static_cast<std::size_t>(count));
  }
}

std::optional<Block> File::map(std::uint64_t offset, std::uint64_t size, int protection,
                               int flags) const {
  Descriptor spare;
  const int fd = descriptor(spare);
  // Touching a page past the end would be a crash, so this is the last chance for an error.
  if (static_cast<std::uint64_t>(status_of(fd, name_).st_size) < offset + size) {
    throw Error(ErrorKind::io, "the file shrank after it was opened").in_file(name());
  }
  const std::uint64_t lead = offset % page_size();
  void* address =
      ::mmap(nullptr, lead + size, protection, flags, fd, static_cast<off_t>(offset - lead));
  if (address == MAP_FAILED) return std::nullopt;
  // Pages that are not cached are then read, and mapped, 2 MiB at a time where the system can.
  ::madvise(address, lead + size, MADV_HUGEPAGE);
  const Block mapping = adopt_mapping(address, lead + size);
  return Block{{mapping.data, mapping.data.get() + lead}, size};
}

std::optional<Buffer> File::view() const {
  if (size() == 0) return Buffer();
  const std::scoped_lock lock(mutex_);
  if (!mapping_) mapping_ = map(0, size(), PROT_READ, MAP_SHARED);
  return mapping_ ? std::optional(mapping_->buffer()) : std::nullopt;
}

std::optional<Block> File::map_private(std::uint64_t offset, std::uint64_t size) const {
  return map(offset, size, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_NORESERVE);
}

void File::prefetch(std::uint64_t offset, std::uint64_t size) const {
  // One call starts no more than a read-ahead window, which can be as small as this.
  constexpr std::uint64_t window = 128 << 10;
  Descriptor spare;
  const int fd = descriptor(spare);
  for (std::uint64_t done = 0; done < size; done += window) {
    ::posix_fadvise(fd, static_cast<off_t>(offset + done),
                    static_cast<off_t>(std::min(window, size - done)), POSIX_FADV_WILLNEED);
  }
}

void File::evict(std::uint64_t offset, std::uint64_t size) const {
  const std::uint64_t begin = align_up(offset, page_size());
  const std::uint64_t end = (offset + size) / page_size() * page_size();
  if (begin >= end) return;
  if (const std::scoped_lock lock(mutex_); mapping_) {
    ::madvise(mapping_->data.get() + begin, end - begin, MADV_DONTNEED);
  }
  Descriptor spare;
  ::posix_fadvise(descriptor(spare), static_cast<off_t>(begin), static_cast<off_t>(end - begin),
                  POSIX_FADV_DONTNEED);
}

}  // namespace tenfold::io
