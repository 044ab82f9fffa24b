#include "os/files.h"

#include <fcntl.h>
#include <sys/file.h>
#include <sys/resource.h>
#include <sys/stat.h>
#include <sys/statvfs.h>
#include <unistd.h>

#include <algorithm>
#include <cerrno>
#include <cstdio>

namespace tenfold::os {
namespace {

namespace fs = std::filesystem;

Status to_status(const struct stat& status) {
  constexpr std::int64_t furthest = 7'250'000'000;
  const std::chrono::seconds seconds(std::clamp<std::int64_t>(status.st_mtim.tv_sec, 0, furthest));
  return {.device = status.st_dev,
          .inode = status.st_ino,
          .size = static_cast<std::uint64_t>(status.st_size),
          .modified = seconds + std::chrono::nanoseconds(status.st_mtim.tv_nsec),
          .permissions = status.st_mode & 0777U,
          .owner = status.st_uid,
          .group = status.st_gid,
          .is_regular = S_ISREG(status.st_mode)};
}

Descriptor open_with(const fs::path& path, int flags, unsigned permissions = 0) {
  return Descriptor(::open(path.c_str(), flags | O_CLOEXEC, permissions));
}

}  // namespace

bool Descriptor::close() { return fd_ < 0 || ::close(std::exchange(fd_, -1)) == 0; }

Descriptor Descriptor::duplicate() const { return Descriptor(::fcntl(fd_, F_DUPFD_CLOEXEC, 0)); }

std::optional<Status> status_of(const Descriptor& file) {
  struct stat status{};
  return ::fstat(file.get(), &status) == 0 ? std::optional(to_status(status)) : std::nullopt;
}

std::optional<Status> status_of(const fs::path& path) {
  struct stat status{};
  return ::stat(path.c_str(), &status) == 0 ? std::optional(to_status(status)) : std::nullopt;
}

bool name_exists(const fs::path& path) {
  struct stat status{};
  return ::lstat(path.c_str(), &status) == 0;
}

bool is_read_only(const fs::path& path) {
  const auto status = status_of(path);
  return status && ((status->permissions & 0222) == 0 ||
                    (::access(path.c_str(), W_OK) != 0 && errno == EACCES));
}

Descriptor open_to_read(const fs::path& path) { return open_with(path, O_RDONLY | O_NONBLOCK); }

Descriptor open_folder(const fs::path& path) { return open_with(path, O_RDONLY | O_DIRECTORY); }

Descriptor open_to_lock(const fs::path& path, bool is_folder) {
  // Network file systems lock only what is open for writing.
  return open_with(path, (is_folder ? O_RDONLY : O_RDWR) | O_NOFOLLOW | O_NONBLOCK);
}

Descriptor create_file(const fs::path& path, unsigned permissions) {
  return open_with(path, O_CREAT | O_EXCL | O_RDWR, permissions);
}

bool create_folder(const fs::path& path) { return ::mkdir(path.c_str(), 0777) == 0; }

std::optional<std::size_t> read_at(const Descriptor& file, std::uint64_t offset,
                                   std::span<std::byte> out) {
  std::size_t done = 0;
  while (done < out.size()) {
    const auto count = ::pread(file.get(), out.data() + done, out.size() - done,
                               static_cast<off_t>(offset + done));
    if (count < 0 && errno == EINTR) continue;
    if (count < 0) return std::nullopt;
    if (count == 0) break;
    done += static_cast<std::size_t>(count);
  }
  return done;
}

bool write_at(const Descriptor& file, std::uint64_t offset, std::span<const std::byte> bytes) {
  for (std::size_t done = 0; done < bytes.size();) {
    const auto count = ::pwrite(file.get(), bytes.data() + done, bytes.size() - done,
                                static_cast<off_t>(offset + done));
    if (count < 0 && errno == EINTR) continue;
    if (count < 0) return false;
    done += static_cast<std::size_t>(count);
  }
  return true;
}

bool sync(const Descriptor& file) { return ::fsync(file.get()) == 0; }

void take_permissions(const Descriptor& file, const Status& other) {
  // Only root may give a file away, but anyone may give it one of their own groups.
  const bool keeps_group = ::fchown(file.get(), other.owner, other.group) == 0 ||
                           ::fchown(file.get(), static_cast<uid_t>(-1), other.group) == 0;
  unsigned permissions = other.permissions;
  // Another group gets no more than everybody had.
  if (!keeps_group) permissions &= 0707 | (permissions & 07) << 3;
  ::fchmod(file.get(), permissions);
}

std::optional<std::uint64_t> free_space(const Descriptor& file) {
  struct statvfs disk{};
  if (::fstatvfs(file.get(), &disk) != 0 || disk.f_blocks == 0) return std::nullopt;
  return std::uint64_t{disk.f_bfree} * disk.f_frsize;
}

bool try_lock(const Descriptor& file) { return ::flock(file.get(), LOCK_EX | LOCK_NB) == 0; }
void lock(const Descriptor& file) { ::flock(file.get(), LOCK_EX); }
void unlock(const Descriptor& file) { ::flock(file.get(), LOCK_UN); }

bool link(const fs::path& from, const fs::path& to) {
  return ::linkat(AT_FDCWD, from.c_str(), AT_FDCWD, to.c_str(), AT_SYMLINK_FOLLOW) == 0;
}

bool rename(const fs::path& from, const fs::path& to) {
  return ::rename(from.c_str(), to.c_str()) == 0;
}

bool remove_file(const fs::path& path) { return ::unlink(path.c_str()) == 0; }

bool may_hold(const Descriptor& descriptor) {
  // The system hands out the lowest free number, so a high one means that many are open.
  rlimit limit{};
  return ::getrlimit(RLIMIT_NOFILE, &limit) != 0 ||
         static_cast<rlim_t>(descriptor.get()) < limit.rlim_cur / 2;
}

}  // namespace tenfold::os
