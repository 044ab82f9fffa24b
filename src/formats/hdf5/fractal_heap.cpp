// A fractal heap has its own range of offsets, which is divided among direct blocks that hold the
// objects. The root is one direct block, or an indirect block: a table of child addresses whose
// first two rows have blocks of the starting size, and whose later rows each double it. A child too
// large to be a direct block is another indirect block. A heap ID finds its object in one of three
// ways: a managed object has an offset and a size in the heap, a huge one is stored elsewhere in
// the file, and a tiny one is in the ID itself.
#include "formats/hdf5/fractal_heap.h"

#include <algorithm>
#include <bit>
#include <vector>

#include "core/checked.h"
#include "core/checksum.h"
#include "formats/hdf5/btree.h"
#include "formats/hdf5/checksums.h"

namespace tenfold::formats::hdf5 {
namespace {

constexpr std::string_view heap_block = "a fractal heap block";

}  // namespace

FractalHeap::FractalHeap(Reader& reader, Address header) : reader_(reader), header_(header) {
  constexpr std::string_view what = "a fractal heap";
  constexpr unsigned checksums_flag = 0x02;
  const auto [address_width, length_width] = reader.widths();
  Fields prefix = reader.record("FRHP", header, 9, what);
  prefix.version(0, 0);
  ids_hold_extents_ = prefix.u16() > address_width + length_width;
  if (prefix.u16() != 0)
    fail(ErrorKind::unsupported,
         "its links or attributes are compressed; rewrite the file with h5repack");

  Fields fields = reader.sealed("FRHP", header, 22 + 12 * length_width + 3 * address_width, what);
  fields.take(5);
  checksums_blocks_ = (fields.u8() & checksums_flag) != 0;
  const std::uint64_t largest_managed = fields.u32();
  fields.length();  // The next huge object's ID.
  const Address huge_index = fields.address();
  fields.take(9 * length_width + address_width);  // Free space and statistics.
  table_width_ = fields.u16();
  first_block_size_ = fields.length();
  largest_direct_size_ = fields.length();
  offset_width_ = ceil_div(fields.u16(), 8);
  fields.u16();  // The rows that the root started with.
  const Address root = fields.address();
  const std::uint64_t rows = fields.u16();
  if (!std::has_single_bit(table_width_) || !std::has_single_bit(first_block_size_) ||
      !std::has_single_bit(largest_direct_size_) || first_block_size_ > largest_direct_size_) {
    reject("{} at address {} has impossible block sizes", what, header);
  }
  size_width_ = std::min(width_for(largest_direct_size_ - 1), width_for(largest_managed));

  if (root != undefined && rows == 0) read_direct_block(root, 0, first_block_size_);
  if (root != undefined && rows != 0) read_indirect_block(root, 0, rows);
  if (huge_index == undefined || ids_hold_extents_) return;
  walk_btree2(reader, huge_index, RecordType::huge_object, [&](Fields& record) {
    const Extent extent{record.address(), record.length()};
    huge_objects_.emplace(record.length(), extent);
  });
}

/// Checks that a block names this heap and this offset, which also stops one from being used twice.
void FractalHeap::read_block_prefix(Fields& block, std::uint64_t offset) const {
  block.version(0, 0);
  if (block.address() != header_ || block.number(offset_width_) != offset)
    reject("{} does not belong in the heap at address {}", heap_block, header_);
}

void FractalHeap::read_direct_block(Address address, std::uint64_t offset, std::uint64_t size) {
  const Buffer bytes = reader_.bytes(address, size, heap_block);
  Fields block = reader_.parse(bytes, heap_block);
  if (block.text(4) != "FHDB") reject("{} is not at address {}", heap_block, address);
  read_block_prefix(block, offset);
  if (checksums_blocks_) {
    const std::uint64_t checksum = block.u32();
    std::vector<std::byte> blanked(bytes.bytes().begin(), bytes.bytes().end());
    std::ranges::fill(std::span(blanked).subspan(block_prefix_size(), checksum_size), std::byte{0});
    if (checksum_differs(lookup3(blanked), checksum)) reject_checksum(heap_block, address);
  }
  blocks_.emplace(offset, bytes);
}

void FractalHeap::read_indirect_block(Address address, std::uint64_t offset, std::uint64_t rows) {
  const std::uint64_t entries_size = checked_mul(rows * table_width_, reader_.widths().address);
  Fields block = reader_.sealed("FHIB", address, block_prefix_size() + entries_size, heap_block);
  read_block_prefix(block, offset);
  const std::uint64_t first_row_size = checked_mul(table_width_, first_block_size_);
  std::uint64_t size = first_block_size_;
  for (std::uint64_t row = 0; row < rows; ++row) {
    if (row >= 2) size = checked_mul(size, 2);
    for (std::uint64_t column = 0; column < table_width_; ++column) {
      if (const Address child = block.address(); child != undefined) {
        if (size <= largest_direct_size_) {
          read_direct_block(child, offset, size);
        } else {
          // A child indirect block has as many rows as it takes to cover `size` bytes of the heap.
          const int child_rows = 64 - std::countl_zero(size / first_row_size);
          read_indirect_block(child, offset, static_cast<std::uint64_t>(child_rows));
        }
      }
      offset = checked_add(offset, size);
    }
  }
}

Buffer FractalHeap::at(Buffer id) const {
  Fields fields = reader_.parse(std::move(id), "a heap ID");
  const std::uint64_t first = fields.u8();
  switch (static_cast<HeapIdType>(first >> 4)) {
    case HeapIdType::managed:
      return managed_object(fields);
    case HeapIdType::huge:
      return huge_object(fields);
    case HeapIdType::tiny:
      return fields.slice((first & 0x0f) + 1);
  }
  reject("a heap ID is of the unknown kind {}", first >> 4);
}

Buffer FractalHeap::managed_object(Fields& id) const {
  const std::uint64_t offset = id.number(offset_width_);
  const std::uint64_t size = id.number(size_width_);
  reader_.charge(size);
  if (const auto after = blocks_.upper_bound(offset); after != blocks_.begin()) {
    const auto& [start, block] = *std::prev(after);
    if (fits(offset - start, size, block.size())) return block.slice(offset - start, size);
  }
  reject("the heap at address {} has no object at offset {}", header_, offset);
}

Buffer FractalHeap::huge_object(Fields& id) const {
  constexpr std::string_view what = "a huge heap object";
  if (ids_hold_extents_) {
    const Address address = id.address();
    return reader_.bytes(address, id.length(), what);
  }
  const auto found = huge_objects_.find(id.number(id.rest().size()));
  if (found == huge_objects_.end()) reject("the heap at address {} lacks {}", header_, what);
  return reader_.bytes(found->second.address, found->second.size, what);
}

}  // namespace tenfold::formats::hdf5
