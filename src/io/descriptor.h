#pragma once

#include <unistd.h>

#include <filesystem>
#include <string_view>
#include <utility>

namespace tenfold::io {

/// Owns a file descriptor; negative means none.
class Descriptor {
 public:
  explicit Descriptor(int fd = -1) : fd_(fd) {}
  Descriptor(Descriptor&& other) noexcept : fd_(std::exchange(other.fd_, -1)) {}
  Descriptor& operator=(Descriptor&& other) noexcept {
    std::swap(fd_, other.fd_);
    return *this;
  }
  ~Descriptor() {
    if (fd_ >= 0) ::close(fd_);
  }

  int get() const { return fd_; }
  int release() { return std::exchange(fd_, -1); }
  explicit operator bool() const { return fd_ >= 0; }

 private:
  int fd_;
};

/// Throws for `errno`, as in "path: cannot open it: Permission denied".
[[noreturn]] void fail_system(std::string_view action, const std::filesystem::path& path);

/// Whether one more descriptor may stay open for long. The process keeps half its limit free.
bool may_hold(const Descriptor& descriptor);

}  // namespace tenfold::io
