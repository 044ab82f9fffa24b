/// Building a tree from the paths of its leaves, for formats that store it flat.
#pragma once

#include <tenfold/archive.h>

#include <cstdint>
#include <map>
#include <memory>
#include <span>
#include <string>

#include "model/tree.h"

namespace tenfold {

class TreeBuilder {
 public:
  /// The tree will have `leaves` leaves, none of them deeper than `max_nesting`.
  TreeBuilder(std::uint64_t leaves, std::uint64_t max_nesting)
      : gaps_left_(16 * leaves + 65536), max_nesting_(max_nesting) {}

  /// Each step of the path is a dict's key, as text, or a position in a list. Positions that get no
  /// leaf hold None. Rejects a path that meets another leaf, or takes a list for a dict.
  void add(std::span<const Value> path, Node leaf);
  Node take() && { return std::move(root_); }

 private:
  /// Where each child is among the items of a dict or a list.
  struct Branch {
    std::size_t position = 0;
    bool is_leaf = false;
    std::map<std::string, std::unique_ptr<Branch>> children{};
  };

  Node root_{Node::Kind::dict};
  Branch top_;
  std::uint64_t gaps_left_;
  std::uint64_t max_nesting_;
};

/// The leaf for the tensor with this name.
inline Node tensor_node(std::string name) {
  return Node::tagged(Node::Kind::tensor, std::move(name));
}

/// Gives the archive this tree, unless it says no more than the tensors' names do.
void set_tree(Archive& archive, Node tree);

}  // namespace tenfold
