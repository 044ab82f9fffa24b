/// The two kinds of B-tree. Tenfold wants every entry, so it walks them and never searches.
#pragma once

#include <cstdint>
#include <functional>
#include <vector>

#include "formats/hdf5/reader.h"

namespace tenfold::formats::hdf5 {

/// What a version 1 tree indexes: the links of a group, or the chunks of a dataset.
enum class NodeType : std::uint8_t { group, chunk };

/// Visits, in order, each address that the leaves of a version 1 tree point to, with the key that
/// precedes it. A key has `key_size` bytes.
void walk_btree1(Reader& reader, Address root, NodeType type, std::uint64_t key_size,
                 const std::function<void(Fields& key, Address child)>& visit);

/// Visits each record of a version 2 tree, in no particular order.
void walk_btree2(Reader& reader, Address header, RecordType type,
                 const std::function<void(Fields& record)>& visit);

/// How many records fit at each depth of a version 2 tree. The widths of the counts in its child
/// pointers follow from that, and are not stored in the file.
class Btree2Geometry {
 public:
  /// The bytes of a node's signature, version and type.
  static constexpr std::uint64_t prefix_size = 6;

  /// Starts at depth 0. Rejects a node size that cannot hold one record.
  Btree2Geometry(std::uint64_t node_size, std::uint64_t record_size, Widths widths);

  /// The depth of the root; leaves are at 0.
  std::uint64_t depth() const { return capacities_.size() - 1; }
  /// Adds a level above the root.
  void deepen();

  /// The most records that a node at `depth` and its descendants can hold.
  std::uint64_t capacity(std::uint64_t depth) const { return capacities_[depth]; }
  /// The bytes in a child pointer's count of the child's own records.
  std::uint64_t count_width() const { return width_for(capacity(0)); }
  /// The bytes in a child pointer's count of the records in the child's whole subtree. `depth` is
  /// the parent's; a pointer to a leaf has no such count.
  std::uint64_t total_width(std::uint64_t depth) const {
    return depth > 1 ? width_for(capacity(depth - 1)) : 0;
  }
  /// The bytes in a child pointer of a node at `depth`: an address and the two counts.
  std::uint64_t pointer_size(std::uint64_t depth) const {
    return depth == 0 ? 0 : address_width_ + count_width() + total_width(depth);
  }

 private:
  std::uint64_t records_in_node(std::uint64_t depth) const;

  std::uint64_t node_size_;
  std::uint64_t record_size_;
  std::uint64_t address_width_;
  std::vector<std::uint64_t> capacities_;
};

}  // namespace tenfold::formats::hdf5
