/// Building metadata in memory.
#pragma once

#include <cstdint>
#include <string>
#include <string_view>
#include <utility>

#include "core/cursor.h"
#include "formats/hdf5/checksums.h"
#include "formats/hdf5/spec.h"

namespace tenfold::formats::hdf5 {

/// Builds a record by appending little-endian fields to it.
class Record {
 public:
  explicit Record(std::string_view start = {}) : bytes_(start) {}

  /// Appends the low `width` bytes of `value`; `width` is at most eight.
  Record& number(std::uint64_t width, std::uint64_t value) {
    put<std::uint64_t>(bytes_, value);
    bytes_.resize(bytes_.size() - sizeof(value) + width);
    return *this;
  }
  template <class Number>
  Record& u8(Number value) {
    return number(1, static_cast<std::uint64_t>(value));
  }
  Record& u16(std::uint64_t value) { return number(2, value); }
  Record& u32(std::uint64_t value) { return number(4, value); }
  /// Also for addresses and lengths, which Tenfold writes in eight bytes.
  Record& u64(std::uint64_t value) { return number(8, value); }
  Record& text(std::string_view text) {
    bytes_ += text;
    return *this;
  }
  /// Appends zeros until the record has `size` bytes.
  Record& pad_to(std::uint64_t size) {
    bytes_.resize(size);
    return *this;
  }
  /// Appends the lookup3 checksum of the bytes so far.
  Record& seal() { return u32(lookup3(bytes_of(bytes_))); }

  std::uint64_t size() const { return bytes_.size(); }
  /// Returns the bytes, and leaves the record empty.
  std::string take() { return std::exchange(bytes_, {}); }

 private:
  std::string bytes_;
};

/// Collects records that will be written end to end from the address `start`, so that each one's
/// address is known as soon as it is added.
class Image {
 public:
  explicit Image(Address start) : start_(start) {}

  /// The address that the next record will get.
  Address end() const { return start_ + bytes_.size(); }
  /// Appends a record and returns its address.
  Address place(std::string_view record) {
    bytes_ += record;
    return end() - record.size();
  }
  /// Returns the bytes of all the records. The image must not be used afterwards.
  std::string take() { return std::move(bytes_); }

 private:
  Address start_;
  std::string bytes_;
};

}  // namespace tenfold::formats::hdf5
