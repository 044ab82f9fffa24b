#pragma once

#include <tenfold/byte_source.h>

#include <cstdint>
#include <cstring>
#include <span>

namespace tenfold::io {

/// Reads a header whose length is not known beforehand, through a window that moves with it.
class Scanner {
 public:
  /// No more than `limit` bytes will be read; skipped ones do not count.
  Scanner(const ByteSource& source, std::uint64_t offset, std::uint64_t limit)
      : source_(source), size_(source.size()), position_(offset), limit_(limit) {}

  /// The offset of the next byte, and how many the source has from there on.
  std::uint64_t position() const { return position_; }
  std::uint64_t left() const { return size_ - position_; }

  /// The next bytes. They are valid until the next call.
  std::span<const std::byte> take(std::uint64_t size) {
    if (size > ahead_.size()) refill(size);
    const auto taken = ahead_.first(size);
    ahead_ = ahead_.subspan(size);
    position_ += size;
    return taken;
  }

  /// The next bytes as a little-endian number.
  template <class T>
  T read() {
    T value{};
    std::memcpy(&value, take(sizeof(T)).data(), sizeof(T));
    return value;
  }

  /// Moves on without reading.
  void skip(std::uint64_t size) {
    if (size > ahead_.size()) require(size);
    ahead_ = ahead_.subspan(size < ahead_.size() ? size : ahead_.size());
    position_ += size;
  }

  /// Rejects the file as cut short unless this many bytes are left.
  void require(std::uint64_t size) const;

 private:
  void refill(std::uint64_t size);

  const ByteSource& source_;
  std::uint64_t size_;
  std::uint64_t position_;
  std::uint64_t limit_;
  std::uint64_t fetched_ = 0;
  Buffer window_;
  std::span<const std::byte> ahead_;
};

}  // namespace tenfold::io
