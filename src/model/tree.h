/// The nesting of a checkpoint: the dicts, lists and scalars that its tensors sit among.
#pragma once

#include <tenfold/archive.h>
#include <tenfold/value.h>

#include <cstdint>
#include <functional>
#include <limits>
#include <map>
#include <memory>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

namespace tenfold {

/// One value of a checkpoint. Its kind says what its items are.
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
    // The item is the name. In a file, the name of an earlier one follows if the two are tied.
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
  /// For a plain node.
  Value value{};
  /// For a tensor whose new name no longer fits this place. Fitting gives it another, and meanwhile
  /// marks with this what has lost a tensor.
  bool has_moved = false;

  /// Any null, boolean, number, string or bytes, in the kind that keeps it exactly.
  static Node of(Value scalar);
  /// A node whose first item is this text, such as a tensor with its name.
  static Node tagged(Kind kind, std::string text);

  /// Whether it is any of the kinds of dict, or of tensor.
  bool is_dict() const { return kind >= Kind::dict && kind <= Kind::counter; }
  bool is_tensor() const { return kind >= Kind::tensor && kind <= Kind::array; }
  /// The first item's string.
  const std::string& text() const { return items[0].value.as_string(); }
  /// Undoes `of`.
  Value scalar() const;
};

/// An archive's tree.
struct Tree {
  Node root;
  /// How many metadata keys come before it in a file, so that a rewrite has them in the same order.
  std::size_t position = std::numeric_limits<std::size_t>::max();
};

/// The part of a tensor's name that a dict's key stands for.
std::string name_of_key(const Node& key);

/// Whether it is one dict from names to tensors, which says no more than an archive does.
bool is_flat(const Node& tree);
/// Such a dict of the archive's tensors.
Node flat_tree(const Archive& archive);

/// To and from the lists that docs/reference/stored.md describes. `to_node` throws if they are no
/// tree.
Value to_value(const Node& tree);
Node to_node(const Value& value);

/// Joins trees into one, dict by dict, in time that depends only on what is added.
class TreeJoiner {
 public:
  /// It is told where two values that are not both dicts meet and differ. The first stays unless it
  /// changes that.
  using Clash = std::function<void(Node& first, const Node& second, const std::string& path)>;

  explicit TreeJoiner(Node first) : root_(std::move(first)) {}

  void add(Node tree, const Clash& clash) { join(root_, keys_, std::move(tree), clash, ""); }
  const Node& tree() const { return root_; }

 private:
  /// For a dict that has been joined with another: where each key's value is among its items.
  struct Keys {
    std::size_t position = 0;
    std::map<std::string, std::unique_ptr<Keys>> inner{};
  };

  static void join(Node& first, Keys& keys, Node second, const Clash& clash,
                   const std::string& path);

  Node root_;
  Keys keys_;
};

/// Drops the tensors that the archive lacks, with any dict or list that this empties, and puts each
/// that the tree lacks into the deepest dict that its name leads to. Returns nothing if the tree
/// had tensors, and places none of these.
std::optional<Node> fit_tree(Node tree, const Archive& archive);

/// The nodes for which `wanted` holds, in order.
std::vector<const Node*> find_nodes(const Node& tree, bool (*wanted)(const Node&));

/// The classes of the objects, each once.
std::vector<std::string> classes_in(const Node& tree);
/// Words for them that follow "cannot hold".
std::string describe_objects(const std::vector<std::string>& classes);

}  // namespace tenfold
