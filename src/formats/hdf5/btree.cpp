// A version 1 node alternates keys and child addresses, and only its leaves point to the things
// that the tree indexes. A version 2 node holds records at every depth, followed in an internal
// node by its child pointers. It does not store its own number of records: that comes from its
// parent's pointer, or for the root from the tree's header. Both walks use a queue rather than
// recursion, and reject a tree that reaches a node twice.
#include "formats/hdf5/btree.h"

#include <optional>
#include <unordered_set>

#include "core/checked.h"

namespace tenfold::formats::hdf5 {
namespace {

constexpr std::string_view btree_node = "a B-tree node";

/// The queue of nodes still to be read. It rejects a node that is pushed twice, which could make
/// the walk endless or exponentially long.
template <class Node>
class Frontier {
 public:
  void push(const Node& node) {
    if (!seen_.insert(node.address).second)
      reject("{} at address {} is in its tree twice", btree_node, node.address);
    nodes_.push_back(node);
  }

  /// Breadth first, which keeps the leaves in order.
  std::optional<Node> pop() {
    return next_ < nodes_.size() ? std::optional(nodes_[next_++]) : std::nullopt;
  }

 private:
  std::vector<Node> nodes_;
  std::size_t next_ = 0;
  std::unordered_set<Address> seen_;
};

}  // namespace

void walk_btree1(Reader& reader, Address root, NodeType type, std::uint64_t key_size,
                 const std::function<void(Fields& key, Address child)>& visit) {
  struct Node {
    Address address;
    std::optional<std::uint64_t> level;
  };
  const std::uint64_t prefix_size = 8 + 2 * reader.widths().address;
  Frontier<Node> frontier;
  frontier.push({root, std::nullopt});
  while (const auto node = frontier.pop()) {
    Fields prefix = reader.record("TREE", node->address, prefix_size, btree_node);
    const auto found_type = prefix.read<NodeType>();
    const std::uint64_t level = prefix.u8();
    if (found_type != type || level != node->level.value_or(level))
      reject("{} at address {} does not belong where it is", btree_node, node->address);
    const std::uint64_t size = checked_mul(prefix.u16(), key_size + reader.widths().address);
    Fields entries = reader.record("", node->address + prefix_size, size, btree_node);
    while (!entries.at_end()) {
      Fields key = reader.parse(entries.slice(key_size), btree_node);
      const Address child = entries.address();
      if (level == 0) {
        visit(key, child);
      } else {
        frontier.push({child, level - 1});
      }
    }
  }
}

Btree2Geometry::Btree2Geometry(std::uint64_t node_size, std::uint64_t record_size, Widths widths)
    : node_size_(node_size), record_size_(record_size), address_width_(widths.address) {
  capacities_.push_back(records_in_node(0));
}

void Btree2Geometry::deepen() {
  const std::uint64_t records = records_in_node(depth() + 1);
  capacities_.push_back(checked_add(checked_mul(records + 1, capacities_.back()), records));
}

std::uint64_t Btree2Geometry::records_in_node(std::uint64_t depth) const {
  const std::uint64_t pointer = pointer_size(depth);
  const std::uint64_t overhead = prefix_size + pointer + checksum_size;
  if (record_size_ == 0 || !fits(overhead, record_size_ + pointer, node_size_))
    reject("{} of {} bytes cannot hold records of {}", btree_node, node_size_, record_size_);
  return (node_size_ - overhead) / (record_size_ + pointer);
}

void walk_btree2(Reader& reader, Address header, RecordType type,
                 const std::function<void(Fields& record)>& visit) {
  struct Node {
    Address address;
    std::uint64_t count;
    std::uint64_t depth;
  };
  const Widths widths = reader.widths();
  Fields fields =
      reader.sealed("BTHD", header, 18 + widths.address + widths.length, "a B-tree header");
  fields.version(0, 0);
  if (fields.read<RecordType>() != type)
    reject("the B-tree at address {} holds the wrong kind of record", header);
  const std::uint64_t node_size = fields.u32();
  const std::uint64_t record_size = fields.u16();
  Btree2Geometry geometry(node_size, record_size, widths);
  for (std::uint64_t depth = fields.u16(); depth > 0; --depth) geometry.deepen();
  fields.take(2);  // When to split and merge.

  Frontier<Node> frontier;
  if (const Address root = fields.address(); root != undefined)
    frontier.push({root, fields.u16(), geometry.depth()});
  while (const auto node = frontier.pop()) {
    const auto [address, count, depth] = *node;
    const std::uint64_t pointer = geometry.pointer_size(depth);
    const std::uint64_t size =
        Btree2Geometry::prefix_size + pointer + checked_mul(count, record_size + pointer);
    Fields entries = reader.sealed(depth == 0 ? "BTLF" : "BTIN", address, size, btree_node);
    entries.version(0, 0);
    entries.take(1);  // The type again.
    for (std::uint64_t i = 0; i < count; ++i) {
      Fields record = reader.parse(entries.slice(record_size), "a B-tree record");
      visit(record);
    }
    while (!entries.at_end()) {
      frontier.push({entries.address(), entries.number(geometry.count_width()), depth - 1});
      entries.take(geometry.total_width(depth));
    }
  }
}

}  // namespace tenfold::formats::hdf5
