#include "io/file.h"

#include <fcntl.h>
#include <sys/mman.h>
#include <sys/uio.h>

#include <algorithm>
#include <array>
#include <cerrno>
#include <chrono>
#include <cstring>
#include <thread>
#include <utility>

#include "core/checked.h"
#include "io/job.h"

namespace tenfold::io {
namespace {

Descriptor open_to_read(const std::filesystem::path& path) {
  for (;;) {
    // O_NONBLOCK keeps a named pipe from hanging the call.
    Descriptor descriptor(::open(path.c_str(), O_RDONLY | O_CLOEXEC | O_NONBLOCK));
    if (descriptor) return descriptor;
    if (errno != EWOULDBLOCK) fail_system("open it", path);
    // A file server holds a lease on the file, and has now been told to give it up.
    std::this_thread::sleep_for(std::chrono::milliseconds(10));
    Job::poll();
  }
}

struct stat status_of(int fd, const std::filesystem::path& path) {
  struct stat status{};
  if (::fstat(fd, &status) != 0) fail_system("open it", path);
  return status;
}

/// Times past the year 2200 count as that, so that they fit.
std::chrono::nanoseconds since_epoch(const timespec& time) {
  constexpr std::int64_t furthest = 7'250'000'000;
  return std::chrono::seconds(std::clamp<std::int64_t>(time.tv_sec, 0, furthest)) +
         std::chrono::nanoseconds(time.tv_nsec);
}

bool is_same(const struct stat& a, const struct stat& b) {
  return a.st_dev == b.st_dev && a.st_ino == b.st_ino && a.st_size == b.st_size &&
         since_epoch(a.st_mtim) == since_epoch(b.st_mtim);
}

/// Files are stamped by a clock that ticks every few milliseconds, so a second write within the
/// tick of the first would leave no trace. Waits for that tick to end, and returns whether it had
/// to.
bool wait_for_next_tick(const struct stat& status) {
  using namespace std::chrono_literals;
  for (bool has_waited = false;; has_waited = true) {
    timespec now{};
    ::clock_gettime(CLOCK_REALTIME_COARSE, &now);
    const auto ahead = since_epoch(status.st_mtim) - since_epoch(now);
    // A time that is further ahead comes from another machine's clock.
    if (ahead < 0ms || ahead > 20ms) return has_waited;
    std::this_thread::sleep_for(500us);
  }
}

thread_local bool reads_directly = false;
thread_local File::CheckLater* later_check = nullptr;
thread_local const File::Window* open_window = nullptr;

}  // namespace

File::DirectReads::DirectReads(bool wanted) { reads_directly = wanted; }
File::DirectReads::~DirectReads() { reads_directly = false; }

File::CheckLater::CheckLater() : outer_(std::exchange(later_check, this)) {}
File::CheckLater::~CheckLater() { later_check = outer_; }

File::Window::Window(const File& file, ByteRange range)
    : file_(file), offset_(range.offset), bytes_(allocate(range.size)), outer_(open_window) {
  file.read(offset_, bytes_.bytes());
  open_window = this;
}
File::Window::~Window() { open_window = outer_; }

void File::CheckLater::finish() {
  if (const auto file = std::exchange(unchecked_, nullptr)) file->check_not_rewritten();
}

void File::check_not_rewritten() const {
  Descriptor spare;
  const struct stat now = status_of(descriptor(spare), name_);
  if (is_same(now, status_)) return;
  throw make_error(ErrorKind::io, "the file {} after it was opened; open it again",
                   now.st_size < status_.st_size ? "shrank" : "was rewritten")
      .in_file(name());
}

void File::check_after_read() const {
  if (later_check != nullptr && later_check->unchecked_.get() == this) return;
  auto self = later_check != nullptr ? weak_from_this().lock() : nullptr;
  if (!self) return check_not_rewritten();
  later_check->finish();
  later_check->unchecked_ = std::move(self);
}

std::string File::version() const {
  return fmt::format("{}@{}", size(), since_epoch(status_.st_mtim).count());
}

File::File(const std::filesystem::path& path) : File(open_to_read(path), path) {
  if (wait_for_next_tick(status_)) status_ = status_of(held_.get(), name_);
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
  if (!page || ::mincore(page->data.get(), 1, &state) != 0) return true;
  if ((state & 1) == 0) return false;
  // To a user who may not write the file, mincore says that every page is cached.
  Descriptor spare;
  const iovec one_byte{.iov_base = &state, .iov_len = 1};
  return ::preadv2(descriptor(spare), &one_byte, 1, static_cast<off_t>(offset), RWF_NOWAIT) >= 0 ||
         errno != EAGAIN;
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
  if (const Window* window = open_window;
      window != nullptr && &window->file_ == this && offset >= window->offset_ &&
      fits(offset - window->offset_, out.size(), window->bytes_.size)) {
    std::memcpy(out.data(), window->bytes_.data.get() + (offset - window->offset_), out.size());
    return;
  }
  Descriptor spare;
  const int fd = descriptor(spare);
  if (reads_directly && out.size() >= 256 << 10 && read_directly(fd, offset, out)) out = {};
  while (!out.empty()) {
    const auto count = ::pread(fd, out.data(), out.size(), static_cast<off_t>(offset));
    if (count < 0 && errno == EINTR) continue;
    if (count < 0) fail_system("read it", name_);
    if (count == 0) throw Error(ErrorKind::io, "the file shrank after it was opened", offset);
    offset += static_cast<std::uint64_t>(count);
    out = out.subspan(static_cast<std::size_t>(count));
  }
  check_after_read();
}

std::optional<Block> File::map(std::uint64_t offset, std::uint64_t size, int protection,
                               int flags) const {
  Descriptor spare;
  const int fd = descriptor(spare);
  // Touching a page past the end would be a crash, so this is the last chance for an error.
  check_not_rewritten();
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
  check_after_read();
  const std::scoped_lock lock(mutex_);
  if (!mapping_) mapping_ = map(0, size(), PROT_READ, MAP_SHARED);
  return mapping_ ? std::optional(mapping_->buffer()) : std::nullopt;
}

std::optional<Block> File::map_private(std::uint64_t offset, std::uint64_t size) const {
  return map(offset, size, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_NORESERVE);
}

std::optional<Buffer> File::kept_copy(ByteRange range) const {
  constexpr std::uint64_t most_kept = 64 << 20;
  if (range.size > most_kept) return std::nullopt;
  const std::scoped_lock lock(kept_mutex_);
  if (range.offset < kept_range_.offset || range.end() > kept_range_.end()) {
    // The neighbouring views start a little earlier or later.
    const std::uint64_t margin = range.size / 16;
    const std::uint64_t begin = range.offset - std::min(range.offset, margin);
    kept_range_ = {begin, std::min(range.end() + margin, size()) - begin};
    return kept_ = std::nullopt;
  }
  if (!kept_) {
    const Block copy = allocate(kept_range_.size);
    read(kept_range_.offset, copy.bytes());
    check_not_rewritten();
    kept_ = copy.buffer();
  }
  check_after_read();
  return kept_->slice(range.offset - kept_range_.offset, range.size);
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
