#pragma once

#include <cstdint>
#include <map>

#include "formats/hdf5/reader.h"

namespace tenfold::formats::hdf5 {

/// Holds the links or attributes of an object that has many, or messages that objects share.
class FractalHeap {
 public:
  /// Reads and checks all of the heap's blocks at once, since nearly all will be wanted. `reader`
  /// must outlive the heap. Throws `ErrorKind::unsupported` if the heap is compressed.
  FractalHeap(Reader& reader, Address header);

  /// Returns the object that a heap ID refers to, and rejects an ID that refers to none.
  Buffer at(Buffer id) const;

 private:
  struct Extent {
    Address address;
    std::uint64_t size;
  };

  std::uint64_t block_prefix_size() const { return 5 + reader_.widths().address + offset_width_; }
  void read_block_prefix(Fields& block, std::uint64_t offset) const;
  void read_direct_block(Address address, std::uint64_t offset, std::uint64_t size);
  void read_indirect_block(Address address, std::uint64_t offset, std::uint64_t rows);
  Buffer managed_object(Fields& id) const;
  Buffer huge_object(Fields& id) const;

  Reader& reader_;
  Address header_;
  bool checksums_blocks_ = false;
  /// Whether a huge object's ID is its address and size, rather than a key of `huge_objects_`.
  bool ids_hold_extents_ = false;
  /// The bytes of the offset in a managed object's ID, and in a block's prefix.
  std::uint64_t offset_width_ = 0;
  /// The bytes of the size in a managed object's ID.
  std::uint64_t size_width_ = 0;
  /// The blocks in each row of an indirect block.
  std::uint64_t table_width_ = 0;
  std::uint64_t first_block_size_ = 0;
  std::uint64_t largest_direct_size_ = 0;
  /// The direct blocks, by their offsets in the heap.
  std::map<std::uint64_t, Buffer> blocks_;
  std::map<std::uint64_t, Extent> huge_objects_;
};

}  // namespace tenfold::formats::hdf5
