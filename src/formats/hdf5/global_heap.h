#pragma once

#include <cstdint>
#include <string>
#include <string_view>
#include <unordered_map>
#include <vector>

#include "formats/hdf5/datatype.h"
#include "formats/hdf5/reader.h"

namespace tenfold::formats::hdf5 {

/// Reads the global heap, where variable-length strings and sequences are stored in blocks called
/// collections. It caches the collections that it read last.
class GlobalHeap {
 public:
  explicit GlobalHeap(Reader& reader) : reader_(reader) {}

  /// Returns the string of each stored item. A fixed-length item is the string and its padding; a
  /// variable-length item is a reference into the heap.
  std::vector<std::string> strings(const Datatype& type, Buffer items);
  /// Object `index` of the collection at `address`, which must have `size` bytes. They are valid
  /// until the next call.
  std::string_view object(Address address, std::uint64_t index, std::uint64_t size);

 private:
  struct Collection {
    Buffer bytes;
    std::unordered_map<std::uint64_t, std::string_view> objects{};
  };

  /// A string of `size` bytes, which is object `index` of the collection at `address`.
  struct Reference {
    Address address;
    std::uint64_t index;
    std::uint64_t size;
    /// Where the string goes in the result of `strings`.
    std::size_t position;
  };

  const Collection& collection(Address address);

  Reader& reader_;
  std::unordered_map<Address, Collection> collections_;
  /// The bytes in `collections_`.
  std::uint64_t kept_ = 0;
};

}  // namespace tenfold::formats::hdf5
