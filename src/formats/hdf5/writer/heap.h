#pragma once

#include <cstdint>
#include <functional>
#include <string>
#include <string_view>

#include "formats/hdf5/image.h"

namespace tenfold::formats::hdf5 {

/// Packs variable-length strings into global heap collections that follow one another, and holds
/// only one collection at a time.
class GlobalHeapWriter {
 public:
  /// The bytes in a reference: the string's length, its collection's address and its index there.
  static constexpr std::uint64_t reference_size = 16;

  /// `emit` receives each finished collection. The caller writes them end to end from `start`.
  GlobalHeapWriter(Address start, std::function<void(std::string_view)> emit)
      : address_(start), emit_(std::move(emit)) {}

  /// Whether HDF5's readers would return the string unchanged: it has no NUL and is under 4 GiB.
  static bool can_hold(std::string_view text);

  /// Stores a string, and appends its reference to `references`.
  void add(std::string_view text, Record& references);
  /// Emits the current collection, and returns the address after it.
  Address finish();

 private:
  Address address_;
  std::function<void(std::string_view)> emit_;
  Record collection_;
  std::uint64_t capacity_ = 0;
  std::uint64_t count_ = 0;
};

}  // namespace tenfold::formats::hdf5
