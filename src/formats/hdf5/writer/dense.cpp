// All objects and records are known in advance, so heaps and B-trees are built in one go, with no
// insertion or rebalancing. A B-tree gets the least depth that holds its records, which are spread
// evenly, and each node is placed after its children. A heap has direct blocks of one size, all in
// the first row of one indirect block. An object above `largest_managed_object` is a huge object:
// it is stored outside the blocks, and found through the heap's B-tree of huge objects.
#include "formats/hdf5/writer/dense.h"

#include <algorithm>
#include <bit>

#include "core/checked.h"
#include "formats/hdf5/btree.h"

namespace tenfold::formats::hdf5 {
namespace {

constexpr std::uint64_t written_node_size = 512;
constexpr std::uint64_t largest_managed_object = 4096;

struct PlacedNode {
  Address address;
  std::uint64_t own_records;
};

PlacedNode place_node(Image& image, const Btree2Geometry& geometry, RecordType type,
                      std::span<const std::string> records, std::uint64_t depth) {
  Record node(depth == 0 ? "BTLF" : "BTIN");
  node.u8(0).u8(type);
  std::uint64_t own_records = records.size();
  if (depth == 0) {
    for (const std::string& record : records) node.text(record);
  } else {
    // As few children as will do, evenly filled, with a record between each two.
    const std::uint64_t children = ceil_div(records.size() + 1, geometry.capacity(depth - 1) + 1);
    own_records = children - 1;
    Record pointers;
    for (std::uint64_t left = children; left > 0; --left) {
      const std::uint64_t share = (records.size() + 1) / left - 1;
      const PlacedNode child = place_node(image, geometry, type, records.first(share), depth - 1);
      pointers.u64(child.address)
          .number(geometry.count_width(), child.own_records)
          .number(geometry.total_width(depth), share);
      if (left == 1) break;
      node.text(records[share]);
      records = records.subspan(share + 1);
    }
    node.text(pointers.take());
  }
  return {image.place(node.seal().pad_to(written_node_size).take()), own_records};
}

/// Builds a fractal heap whose table is wide enough for all the direct blocks to be in its first
/// row.
class HeapBuilder {
 public:
  HeapBuilder(std::span<const std::string> objects, std::uint64_t id_size)
      : id_size_(id_size), offset_width_(id_size - 3) {
    std::uint64_t total = 0;
    std::uint64_t largest = 0;
    for (const std::string& object : objects) {
      if (object.size() > largest_managed_object) continue;
      total += object.size();
      largest = std::max(largest, object.size());
    }
    block_size_ = std::bit_ceil(std::clamp<std::uint64_t>(
        std::max(total / 64, block_prefix_size() + largest), 512, 1 << 16));
  }

  /// Returns the object's ID.
  std::string add(Image& image, const std::string& object) {
    Record id;
    if (object.size() > largest_managed_object) {
      const std::uint64_t number = huge_records_.size() + 1;
      huge_records_.push_back(
          Record().u64(image.place(object)).u64(object.size()).u64(number).take());
      huge_size_ += object.size();
      return id.u8(static_cast<unsigned>(HeapIdType::huge) << 4)
          .number(id_size_ - 1, number)
          .take();
    }
    if (blocks_.empty() || object.size() > room() - blocks_.back().size()) blocks_.emplace_back();
    const std::uint64_t offset =
        (blocks_.size() - 1) * block_size_ + block_prefix_size() + blocks_.back().size();
    blocks_.back() += object;
    ++managed_count_;
    return id.u8(HeapIdType::managed).number(offset_width_, offset).u16(object.size()).take();
  }

  Address finish(Image& image) const {
    constexpr std::uint64_t header_size = 146;
    constexpr unsigned checksums_blocks = 0x02;
    const Address huge_index = huge_records_.empty()
                                   ? undefined
                                   : place_btree2(image, RecordType::huge_object, huge_records_);
    const std::uint64_t count = blocks_.size();
    const std::uint64_t width = std::bit_ceil(std::max<std::uint64_t>(count + 1, 4));
    if (width > 0x8000)
      fail(ErrorKind::loss, "one group's names or attributes would take more than 2 GiB");
    const std::uint64_t rows = count == 0 ? 0 : 1;
    const Address header = image.end();
    const Address first_block = header + header_size;
    const std::uint64_t allocated = count * block_size_;

    Record fields("FRHP");
    fields.u8(0).u16(id_size_).u16(0).u8(checksums_blocks).u32(largest_managed_object);
    fields.u64(huge_records_.size()).u64(huge_index);
    fields.u64((rows * width - count) * room()).u64(undefined);  // Free space, and no list of it.
    fields.u64(rows * width * block_size_).u64(allocated).u64(allocated).u64(managed_count_);
    fields.u64(huge_size_).u64(huge_records_.size()).u64(0).u64(0);
    // Should the heap grow, its first indirect block must be large enough for a row.
    fields.u16(width).u64(block_size_).u64(std::max<std::uint64_t>(width * block_size_, 1 << 16));
    fields.u16(8 * offset_width_)
        .u16(1)
        .u64(rows == 0 ? undefined : first_block + allocated)
        .u16(rows);
    image.place(fields.seal().take());
    if (rows == 0) return header;

    Record root = block_start("FHIB", header, 0);
    for (std::uint64_t i = 0; i < width; ++i)
      root.u64(i < count ? image.place(direct_block(header, i)) : undefined);
    image.place(root.seal().take());
    return header;
  }

 private:
  std::uint64_t block_prefix_size() const { return 13 + offset_width_ + checksum_size; }
  std::uint64_t room() const { return block_size_ - block_prefix_size(); }

  Record block_start(std::string_view tag, Address header, std::uint64_t offset) const {
    return Record(tag).u8(0).u64(header).number(offset_width_, offset);
  }

  /// Encodes block `i`. Its checksum covers the whole block, with the checksum field set to zero.
  std::string direct_block(Address header, std::uint64_t i) const {
    const auto with = [&](std::uint32_t checksum) {
      Record block = block_start("FHDB", header, i * block_size_);
      return block.u32(checksum).text(blocks_[i]).pad_to(block_size_).take();
    };
    return with(lookup3(bytes_of(with(0))));
  }

  std::uint64_t id_size_;
  /// The bytes of the offset in an ID, which also has one byte for its type and two for a size.
  std::uint64_t offset_width_;
  std::uint64_t block_size_ = 0;
  std::vector<std::string> blocks_;
  std::uint64_t managed_count_ = 0;
  std::vector<std::string> huge_records_;
  std::uint64_t huge_size_ = 0;
};

}  // namespace

PlacedHeap place_fractal_heap(Image& image, std::span<const std::string> objects,
                              std::uint64_t id_size) {
  HeapBuilder heap(objects, id_size);
  std::vector<std::string> ids;
  ids.reserve(objects.size());
  for (const std::string& object : objects) ids.push_back(heap.add(image, object));
  return {heap.finish(image), std::move(ids)};
}

Address place_btree2(Image& image, RecordType type, std::span<const std::string> records) {
  constexpr unsigned split_percent = 100;
  constexpr unsigned merge_percent = 40;
  Btree2Geometry geometry(written_node_size, records[0].size(), {});
  while (geometry.capacity(geometry.depth()) < records.size()) geometry.deepen();
  const PlacedNode root = place_node(image, geometry, type, records, geometry.depth());

  Record header("BTHD");
  header.u8(0).u8(type).u32(written_node_size).u16(records[0].size()).u16(geometry.depth());
  header.u8(split_percent).u8(merge_percent);
  return image.place(
      header.u64(root.address).u16(root.own_records).u64(records.size()).seal().take());
}

}  // namespace tenfold::formats::hdf5
