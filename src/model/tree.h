/// The nesting of a checkpoint: the dicts, lists and scalars that its tensors sit among.
#pragma once

#include <tenfold/archive.h>
#include <tenfold/value.h>

#include <cstdint>
#include <functional>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

namespace tenfold {

/// The metadata key whose text is the tree. docs/formats.md describes the text.
constexpr std::string_view tree_key = "tenfold.tree/1";

struct Node {
  enum class Kind : std::uint8_t {
    plain,
    // The items are the elements.
    list,
    tuple,
    set,
    size,
    complex,
    // The items are keys and values in turn.
    dict,
    ordered,
    counter,
    // The items are the name, and that of an earlier one if the two are tied.
    tensor,
    parameter,
    frozen,
    array,
    // The one item is text.
    bytes,
    text,
    integer,
    real,
    dtype,
    device,
    // An ordered dict and a dict of its attributes.
    state,
    // The name of a class that cannot be restored, and what stands for its instance.
    object,
  };

  Kind kind = Kind::plain;
  std::vector<Node> items{};
  Value value{};

  /// Any null, boolean, number, string or bytes, in the kind that keeps it exactly.
  static Node of(const Value& scalar);

  bool is_dict() const { return kind >= Kind::dict && kind <= Kind::counter; }
  bool is_tensor() const { return kind >= Kind::tensor && kind <= Kind::array; }
  /// The first item's string.
  const std::string& text() const { return items[0].value.as_string(); }
  /// Undoes `of`.
  Value scalar() const;
};

/// The part of a tensor's name that a dict's key stands for.
std::string name_of_key(const Node& key);

/// Whether it is one dict from names to tensors, which says no more than an archive does.
bool is_flat(const Node& tree);
Node flat_tree(const Archive& archive);

Value to_value(const Node& tree);

/// From the value of `tree_key`.
Node parse_tree(const Value& text);
/// Throws that the tree is damaged, and how to do without it.
[[noreturn]] void reject_tree(std::string_view fault);

/// Joins dicts. `clash` is told where two other values meet and differ, and the first stays unless
/// it changes that.
using Clash = std::function<void(Node& first, const Node& second, const std::string& path)>;
void join_trees(Node& first, Node second, const Clash& clash, const std::string& path = "");

/// The tree in the archive's metadata, fitted to the archive; nothing if there is none.
std::optional<Node> stored_tree(const Archive& archive);

/// Drops the tensors that the archive lacks, and puts each that the tree lacks into the deepest
/// dict that its name leads to. Nothing if the tree then has no bearing on the archive.
std::optional<Node> fit_tree(Node tree, const Archive& archive);

/// Records in the tree which of its tensors are tied in the archive.
void mark_ties(Node& tree, const Archive& archive);

/// The nodes for which `wanted` holds, in order.
std::vector<const Node*> find_nodes(const Node& tree, bool (*wanted)(const Node&));

/// The classes of the objects, each once.
std::vector<std::string> classes_in(const Node& tree);
/// Words for them that follow "cannot hold".
std::string describe_objects(const std::vector<std::string>& classes);

}  // namespace tenfold
