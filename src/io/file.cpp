#include "io/file.h"

#include <algorithm>
#include <array>
#include <cerrno>
#include <chrono>
#include <cstring>
#include <thread>
#include <utility>

#include "core/checked.h"
#include "io/job.h"
#include "os/platform.h"

namespace tenfold::io {
namespace {

using os::Descriptor;

Descriptor open_file(const std::filesystem::path& path) {
  for (;;) {
    if (Descriptor descriptor = os::open_to_read(path)) return descriptor;
    if (errno != EWOULDBLOCK) fail_system("open it", path.native());
    // A file server holds a lease on the file, and has now been told to give it up.
    std::this_thread::sleep_for(std::chrono::milliseconds(10));
    Job::poll();
  }
}

os::Status status_now(const Descriptor& file, const std::filesystem::path& path) {
  const auto status = os::status_of(file);
  if (!status) fail_system("open it", path.native());
  return *status;
}

/// Reads past the page cache. Returns false if the range still has to be read the usual way.
bool read_directly(const Descriptor& file, std::uint64_t offset, std::span<std::byte> out) {
  // Offsets, lengths and addresses must all be whole blocks of the disk. So most is read to the
  // first whole block of `out` and moved into place, and the end goes through a buffer.
  constexpr std::uint64_t block = 4096;
  const Descriptor direct = os::open_direct(file);
  const auto fill = [&](std::byte* to, std::uint64_t from, std::uint64_t count,
                        std::uint64_t needed) {
    return os::read_at(direct, from, {to, count}).value_or(0) >= needed;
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

/// Files are stamped by a clock that ticks every few milliseconds, so a second write within the
/// tick of the first would leave no trace. Waits for that tick to end, and returns whether it had
/// to.
bool wait_for_next_tick(const os::Status& status) {
  using namespace std::chrono_literals;
  for (bool has_waited = false;; has_waited = true) {
    const auto ahead = status.modified - os::file_clock();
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
  const os::Status now = status_now(descriptor(spare), name_);
  if (now.has_content_of(status_)) return;
  throw make_error(ErrorKind::io, "the file {} after it was opened; open it again",
                   now.size < status_.size ? "shrank" : "was rewritten")
      .in_file(name());
}

void File::check_after_read() const {
  if (later_check != nullptr && later_check->unchecked_.get() == this) return;
  auto self = later_check != nullptr ? weak_from_this().lock() : nullptr;
  if (!self) return check_not_rewritten();
  later_check->finish();
  later_check->unchecked_ = std::move(self);
}

std::string File::version() const { return fmt::format("{}@{}", size(), status_.modified.count()); }

File::File(const std::filesystem::path& path) : File(open_file(path), path) {
  if (wait_for_next_tick(status_)) status_ = status_now(held_, name_);
  if (!os::may_hold(held_)) held_ = Descriptor();
}

File::File(Descriptor descriptor, std::filesystem::path name)
    : name_(std::move(name)),
      absolute_(std::filesystem::absolute(name_)),
      held_(std::move(descriptor)),
      status_(status_now(held_, name_)) {
  if (!status_.is_regular) {
    throw Error(ErrorKind::io, "it is not a regular file; tensors are read by position")
        .in_file(name_.native());
  }
}

const File* File::holding(const Identity& identity) {
  return identity.origin != nullptr && typeid(*identity.origin) == typeid(File)
             ? static_cast<const File*>(identity.origin)
             : nullptr;
}

const Descriptor& File::descriptor(Descriptor& spare) const {
  if (held_) return held_;
  spare = open_file(absolute_);
  if (!status_now(spare, name_).has_content_of(status_)) {
    throw Error(ErrorKind::io, "the file was replaced after it was opened").in_file(name());
  }
  return spare;
}

std::function<bool()> File::is_unchanged() const {
  return [path = absolute_, then = status_] {
    const auto now = os::status_of(path);
    return now && now->has_content_of(then);
  };
}

bool File::is_cached(std::uint64_t offset) const {
  Descriptor spare;
  return offset >= size() || os::is_cached(descriptor(spare), offset);
}

void File::do_read(std::uint64_t offset, std::span<std::byte> out) const {
  if (const Window* window = open_window;
      window != nullptr && &window->file_ == this && offset >= window->offset_ &&
      fits(offset - window->offset_, out.size(), window->bytes_.size)) {
    std::memcpy(out.data(), window->bytes_.data.get() + (offset - window->offset_), out.size());
    return;
  }
  Descriptor spare;
  const Descriptor& file = descriptor(spare);
  if (!reads_directly || out.size() < 256 << 10 || !read_directly(file, offset, out)) {
    const auto count = os::read_at(file, offset, out);
    if (!count) fail_system("read it", name_.native());
    if (*count < out.size())
      throw Error(ErrorKind::io, "the file shrank after it was opened", offset + *count);
  }
  check_after_read();
}

std::optional<Block> File::map(std::uint64_t offset, std::uint64_t size, os::Mapping kind) const {
  Descriptor spare;
  const Descriptor& file = descriptor(spare);
  // Touching a page past the end would be a crash, so this is the last chance for an error.
  check_not_rewritten();
  const std::uint64_t lead = offset % os::page_size();
  std::byte* const address = os::map_file(file, offset - lead, lead + size, kind);
  if (address == nullptr) return std::nullopt;
  const Block mapping = adopt_mapping(address, lead + size);
  // Pages that are not cached are then read, and mapped, 2 MiB at a time where the system can.
  os::prefer_huge_pages(mapping.bytes());
  return Block{{mapping.data, address + lead}, size};
}

std::optional<Buffer> File::view() const {
  if (size() == 0) return Buffer();
  check_after_read();
  const std::scoped_lock lock(mutex_);
  if (!mapping_) mapping_ = map(0, size(), os::Mapping::read_only);
  return mapping_ ? std::optional(mapping_->buffer()) : std::nullopt;
}

std::optional<Block> File::map_private(std::uint64_t offset, std::uint64_t size) const {
  return map(offset, size, os::Mapping::copy_on_write);
}

std::optional<Buffer> File::cached_band(const ColumnCache::Band& band, std::uint64_t column_offset,
                                        const std::function<Buffer()>& read) const {
  auto bytes = columns_.get(band, column_offset, read);
  if (bytes) check_after_read();
  return bytes;
}

void File::prefetch(std::uint64_t offset, std::uint64_t size) const {
  Descriptor spare;
  os::prefetch(descriptor(spare), offset, size);
}

void File::evict(std::uint64_t offset, std::uint64_t size) const {
  const std::uint64_t page = os::page_size();
  const std::uint64_t begin = align_up(offset, page);
  const std::uint64_t end = (offset + size) / page * page;
  if (begin >= end) return;
  if (const std::scoped_lock lock(mutex_); mapping_)
    os::drop_file_pages(mapping_->bytes().subspan(begin, end - begin));
  Descriptor spare;
  os::evict(descriptor(spare), begin, end - begin);
}

}  // namespace tenfold::io
