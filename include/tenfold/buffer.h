#pragma once

#include <tenfold/export.h>

#include <cstddef>
#include <filesystem>
#include <memory>
#include <span>
#include <utility>
#include <vector>

namespace tenfold {

/// A read-only span that keeps its memory alive.
template <class T>
class View : public std::span<const T> {
 public:
  View() = default;
  View(std::span<const T> values, std::shared_ptr<const void> owner)
      : std::span<const T>(values), owner_(std::move(owner)) {}

 private:
  std::shared_ptr<const void> owner_;
};

/// Read-only bytes and a share in whatever owns them. Copies and slices are cheap, and keep the
/// owner alive.
class TENFOLD_API Buffer {
 public:
  Buffer() = default;
  /// `owner` is released when the last slice or view goes.
  Buffer(std::span<const std::byte> bytes, std::shared_ptr<const void> owner)
      : bytes_(bytes), owner_(std::move(owner)) {}
  /// Takes over the vector's memory.
  template <class T>
  explicit Buffer(std::vector<T> values) {
    auto owner = std::make_shared<const std::vector<T>>(std::move(values));
    bytes_ = std::as_bytes(std::span(*owner));
    owner_ = std::move(owner);
  }

  /// Bytes that outlive every use of the buffer, such as data compiled into the program.
  static Buffer from_static(const void* data, std::size_t size) {
    return {{static_cast<const std::byte*>(data), size}, nullptr};
  }
  /// A copy on the heap, aligned for any type.
  static Buffer copy_of(std::span<const std::byte> bytes);
  /// A read-only mapping of a whole file.
  static Buffer map(const std::filesystem::path& path);

  const std::byte* data() const { return bytes_.data(); }
  std::size_t size() const { return bytes_.size(); }
  bool empty() const { return bytes_.empty(); }
  std::span<const std::byte> bytes() const { return bytes_; }

  /// Both throw if the range is not inside the buffer.
  Buffer slice(std::size_t offset, std::size_t size) const;
  Buffer slice(std::span<const std::byte> range) const;

  /// Throws if the bytes are misaligned for `T` or not a whole number of elements.
  template <class T>
  View<T> view() const {
    check_view(sizeof(T), alignof(T));
    if (empty()) return {};
    return {{reinterpret_cast<const T*>(data()), size() / sizeof(T)}, owner_};
  }

 private:
  void check_view(std::size_t element_size, std::size_t alignment) const;

  std::span<const std::byte> bytes_;
  std::shared_ptr<const void> owner_;
};

}  // namespace tenfold
