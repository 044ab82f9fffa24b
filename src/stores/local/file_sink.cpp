#include "stores/local/file_sink.h"

#include <fcntl.h>
#include <sys/stat.h>
#include <sys/statvfs.h>
#include <tenfold/text.h>

#include <cerrno>
#include <cstdio>

#include "core/fail.h"
#include "io/file.h"
#include "stores/local/leftovers.h"
#include "stores/local/names.h"
#include "stores/store.h"

namespace tenfold::stores {
namespace {

namespace fs = std::filesystem;

/// The path by which a nameless file can be given a name.
std::string handle_of(const io::Descriptor& descriptor) {
  return fmt::format("/proc/self/fd/{}", descriptor.get());
}

void take_permissions(const io::Descriptor& file, const struct stat& old) {
  // Only root may give a file away, but anyone may give it one of their own groups.
  const bool keeps_group = ::fchown(file.get(), old.st_uid, old.st_gid) == 0 ||
                           ::fchown(file.get(), static_cast<uid_t>(-1), old.st_gid) == 0;
  mode_t mode = old.st_mode & 0777;
  // Another group gets no more than everybody had.
  if (!keeps_group) mode &= 0707 | (mode & 07) << 3;
  ::fchmod(file.get(), mode);
}

}  // namespace

FileSink::FileSink(fs::path target, const fs::path& model, const fs::path& like)
    : target_(std::move(target)), model_(model.empty() ? target_ : model) {
  struct stat old{};
  const bool replaces = ::stat(target_.c_str(), &old) == 0;
  if (replaces && !S_ISREG(old.st_mode)) {
    throw Error(ErrorKind::io, "cannot write there: it is not a regular file")
        .in_file(target_.native());
  }
  const bool inherits = replaces || (!like.empty() && ::stat(like.c_str(), &old) == 0);
  const mode_t mode = inherits ? old.st_mode & 0777 : 0666;
  descriptor_ =
      io::Descriptor(::open(folder_of(target_).c_str(), O_TMPFILE | O_RDWR | O_CLOEXEC, mode));
  if (descriptor_ && ::access(handle_of(descriptor_).c_str(), F_OK) == 0) {
    mark_in_use(descriptor_);
  } else {
    // Until it is marked, another writer may take it for a leftover.
    while (hidden_.empty() || !name_exists(hidden_)) {
      const fs::path hidden = hidden_name(model_);
      descriptor_ =
          io::Descriptor(::open(hidden.c_str(), O_CREAT | O_EXCL | O_RDWR | O_CLOEXEC, mode));
      if (!descriptor_) io::fail_system("create a file in its folder", target_);
      hidden_ = hidden;
      mark_in_use(descriptor_);
    }
  }
  if (inherits) take_permissions(descriptor_, old);
}

FileSink::~FileSink() {
  if (!hidden_.empty() && !keep_hidden_ && fork_depth_ == fork_depth()) ::unlink(hidden_.c_str());
}

void FileSink::reserve(std::uint64_t size) {
  constexpr std::uint64_t worthwhile = 1 << 20;
  if (size < worthwhile) return;
  // Asked for more than there is, it would fill the disk for everyone before it failed.
  if (struct statvfs disk{}; ::fallocate(descriptor_.get(), 0, 0, 1) == 0 &&
                             ::fstatvfs(descriptor_.get(), &disk) == 0 && disk.f_blocks != 0 &&
                             size / disk.f_frsize > disk.f_bfree) {
    throw Error(ErrorKind::io,
                fmt::format("cannot write it: it needs {}, and the disk has {} free",
                            format_size(size), format_size(disk.f_bfree * disk.f_frsize)))
        .in_file(target_.native());
  }
  // A file system without fallocate does without; a full one is better found out now.
  if (::fallocate(descriptor_.get(), 0, 0, static_cast<off_t>(size)) != 0 &&
      (errno == ENOSPC || errno == EDQUOT || errno == EFBIG)) {
    io::fail_system("write it", target_);
  }
}

void FileSink::store(std::uint64_t offset, std::span<const std::byte> bytes) {
  while (!bytes.empty()) {
    const auto count =
        ::pwrite(descriptor_.get(), bytes.data(), bytes.size(), static_cast<off_t>(offset));
    if (count < 0 && errno == EINTR) continue;
    if (count < 0) io::fail_system("write it", target_);
    offset += static_cast<std::uint64_t>(count);
    bytes = bytes.subspan(static_cast<std::size_t>(count));
  }
  constexpr std::uint64_t batch = 8 << 20;
  const std::uint64_t end = offset / batch * batch;
  std::uint64_t begin = sent_;
  if (writes_behind_ && end > begin && sent_.compare_exchange_strong(begin, end)) {
    // Only a hint. The sync at the end reports any failure.
    ::sync_file_range(descriptor_.get(), static_cast<off_t>(begin), static_cast<off_t>(end - begin),
                      SYNC_FILE_RANGE_WRITE);
  }
}

void FileSink::finish(bool sync) {
  flush();
  if (sync && ::fsync(descriptor_.get()) != 0) io::fail_system("sync it", target_);
  if (!io::may_hold(descriptor_)) give_hidden_name();
  if (hidden_.empty()) return;
  // Network file systems report failed writes when a descriptor is closed.
  io::Descriptor written = std::move(descriptor_);
  if (io::may_hold(written))
    descriptor_ = io::Descriptor(::fcntl(written.get(), F_DUPFD_CLOEXEC, 0));
  if (::close(written.release()) != 0) io::fail_system("write it", target_);
}

bool FileSink::link_as(const fs::path& path) const {
  const std::string from = hidden_.empty() ? handle_of(descriptor_) : hidden_.native();
  return ::linkat(AT_FDCWD, from.c_str(), AT_FDCWD, path.c_str(), AT_SYMLINK_FOLLOW) == 0;
}

void FileSink::give_hidden_name() {
  if (hidden_.empty()) {
    const fs::path hidden = hidden_name(model_);
    if (!link_as(hidden)) io::fail_system("create a file in its folder", target_);
    hidden_ = hidden;
  }
}

std::string FileSink::interim_name() {
  give_hidden_name();
  const fs::path interim = stores::interim_name(target_, hidden_);
  if (::rename(hidden_.c_str(), interim.c_str()) != 0)
    io::fail_system("create a file in its folder", target_);
  hidden_ = interim;
  return hidden_.filename();
}

void FileSink::publish(bool overwrite) {
  if (link_as(target_)) return;
  // Either the name is taken, or the file system has no hard links.
  if (!overwrite && name_exists(target_)) fail_exists(target_);
  give_hidden_name();
  const fs::path second = hidden_name(model_);
  const bool linked = keep_hidden_ && link_as(second);
  if (::rename((linked ? second : hidden_).c_str(), target_.c_str()) != 0) {
    io::fail_system("replace it", target_);
  }
  if (!linked) hidden_.clear();
}

SourcePtr FileSink::read_back() {
  flush();
  return std::make_shared<io::File>(std::move(descriptor_), target_);
}

fs::path scratch_path() {
  std::error_code missing;
  const fs::path folder = fs::temp_directory_path(missing);
  if (missing) fail(ErrorKind::io, "there is no folder for a temporary file; set TMPDIR");
  return folder / ".tenfold-scratch";
}

}  // namespace tenfold::stores
