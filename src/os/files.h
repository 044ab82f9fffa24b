/// Files and folders, through POSIX. A function that fails says so, and leaves the cause in
/// `errno`.
#pragma once

#include <chrono>
#include <cstddef>
#include <cstdint>
#include <filesystem>
#include <optional>
#include <span>
#include <utility>

namespace tenfold::os {

/// Owns a file descriptor; negative means none.
class Descriptor {
 public:
  explicit Descriptor(int fd = -1) : fd_(fd) {}
  Descriptor(Descriptor&& other) noexcept : fd_(std::exchange(other.fd_, -1)) {}
  Descriptor& operator=(Descriptor&& other) noexcept {
    std::swap(fd_, other.fd_);
    return *this;
  }
  ~Descriptor() { close(); }

  /// Network file systems report failed writes only here.
  bool close();
  Descriptor duplicate() const;

  int get() const { return fd_; }
  explicit operator bool() const { return fd_ >= 0; }

 private:
  int fd_;
};

struct Status {
  std::uint64_t device = 0;
  std::uint64_t inode = 0;
  std::uint64_t size = 0;
  /// Since 1970. Times past the year 2200 count as that, so that they fit.
  std::chrono::nanoseconds modified{};
  unsigned permissions = 0;
  unsigned owner = 0;
  unsigned group = 0;
  bool is_regular = false;

  /// Whether both are of one file, and nothing was written to it in between.
  bool has_content_of(const Status& other) const {
    return device == other.device && inode == other.inode && size == other.size &&
           modified == other.modified;
  }
};

std::optional<Status> status_of(const Descriptor& file);
std::optional<Status> status_of(const std::filesystem::path& path);

/// Whether anything has this name, even a link that leads nowhere.
bool name_exists(const std::filesystem::path& path);
/// Whether nobody may write to the file, or this user may not. False if it is not there.
bool is_read_only(const std::filesystem::path& path);

/// It never waits, not even for a named pipe.
Descriptor open_to_read(const std::filesystem::path& path);
Descriptor open_folder(const std::filesystem::path& path);
/// Opens a file or folder, but no link, in the way that locking it needs.
Descriptor open_to_lock(const std::filesystem::path& path, bool is_folder);
/// Fails if the name is taken. The umask applies.
Descriptor create_file(const std::filesystem::path& path, unsigned permissions);
bool create_folder(const std::filesystem::path& path);

/// Returns how many bytes it read, which is fewer than asked only at the file's end.
std::optional<std::size_t> read_at(const Descriptor& file, std::uint64_t offset,
                                   std::span<std::byte> out);
bool write_at(const Descriptor& file, std::uint64_t offset, std::span<const std::byte> bytes);
/// Puts a file's bytes, or a folder's names, on the disk.
bool sync(const Descriptor& file);

/// Gives the file the owner and the permissions of another, as far as this user may.
void take_permissions(const Descriptor& file, const Status& other);
/// The bytes that are free on the file's disk, if it says.
std::optional<std::uint64_t> free_space(const Descriptor& file);

/// Advisory locks, which end with the last copy of the descriptor.
bool try_lock(const Descriptor& file);
void lock(const Descriptor& file);
void unlock(const Descriptor& file);

bool link(const std::filesystem::path& from, const std::filesystem::path& to);
bool rename(const std::filesystem::path& from, const std::filesystem::path& to);
bool remove_file(const std::filesystem::path& path);

/// Whether one more descriptor may stay open for long. The process keeps half its limit free.
bool may_hold(const Descriptor& descriptor);

}  // namespace tenfold::os
