// A tree is kept as it was read, while tensors are selected, renamed and added. It is fitted to the
// archive when it is used: leaves whose tensors are gone are dropped, and new tensors get a place.
#include <algorithm>
#include <map>
#include <set>
#include <span>
#include <utility>

#include "core/fail.h"
#include "model/tree.h"

namespace tenfold {
namespace {

using Kind = Node::Kind;

class Fitter {
 public:
  explicit Fitter(const Archive& archive) : archive_(archive) {}

  std::optional<Node> fit(Node tree) {
    const bool stays = prune(tree);
    if (placed_.size() != archive_.size()) index(tree, "");
    std::map<Node*, std::vector<Node>> additions;
    for (const auto& [name, tensor] : archive_) {
      if (placed_.contains(name)) continue;
      const auto [dict, key] = home_of(name);
      if (dict == nullptr) return std::nullopt;
      if (taken_.contains(name))
        throw Error(ErrorKind::loss, "the checkpoint has another value under this name")
            .suggest("; pass {}", {{"rename"}})
            .in_tensor(name);
      describes_any_ |= key != name;
      additions[dict].insert(additions[dict].end(),
                             {Node::of(key), Node::tagged(Kind::tensor, name)});
    }
    if (!stays && !describes_any_) return std::nullopt;
    extend(tree, additions);
    if (lost_any_) drop_emptied(tree);
    return describes_any_ || !lost_any_ ? std::optional(std::move(tree)) : std::nullopt;
  }

 private:
  /// Drops the tensors that the archive lacks, and returns whether this node stays. In a list, None
  /// takes the place of a tensor that goes, so the others keep their positions.
  bool prune(Node& node) {
    if (node.is_tensor()) {
      const bool stays = !node.has_moved && archive_.contains(node.text());
      (stays ? describes_any_ : lost_any_) = true;
      if (stays) placed_.insert(node.text());
      return stays;
    }
    std::vector<Node> kept;
    for (std::size_t i = 0; i < node.items.size(); ++i) {
      if (prune(node.items[i])) {
        kept.push_back(std::move(node.items[i]));
      } else if (node.is_dict() && i % 2 == 1) {
        kept.pop_back();
      } else {
        kept.emplace_back().has_moved = true;
      }
    }
    node.has_moved = kept.size() != node.items.size();
    node.items = std::move(kept);
    return true;
  }

  /// Drops the dicts and lists that held only tensors which are gone, and returns whether this node
  /// is such a one. `prune` has marked the dicts that lost an entry, and the Nones that it added.
  static bool drop_emptied(Node& node) {
    const bool has_lost = std::exchange(node.has_moved, false);
    if (node.kind == Kind::plain) return has_lost;
    if (node.kind == Kind::state || node.kind == Kind::object)
      return drop_emptied(node.items[node.kind == Kind::state ? 0 : 1]);
    if (node.kind == Kind::list || node.kind == Kind::tuple) {
      std::size_t gone = 0;
      for (Node& item : node.items) {
        if (!drop_emptied(item)) continue;
        item = {};
        ++gone;
      }
      return gone != 0 && gone == node.items.size();
    }
    if (!node.is_dict()) return false;
    std::vector<Node> kept;
    for (std::size_t i = 0; i < node.items.size(); i += 2) {
      if (!drop_emptied(node.items[i + 1]))
        std::ranges::move(std::span(node.items).subspan(i, 2), std::back_inserter(kept));
    }
    const bool is_emptied = kept.empty() && (has_lost || !node.items.empty());
    node.items = std::move(kept);
    return is_emptied;
  }

  /// Notes each dict, and each of their values that is no tensor, under its path.
  void index(Node& node, const std::string& prefix) {
    if (node.kind == Kind::state) return index(node.items[0], prefix);
    if (node.kind == Kind::object) return index(node.items[1], prefix);
    if (node.is_dict()) dicts_.emplace(prefix, &node);
    for (std::size_t i = node.is_dict() ? 1 : 0; i < node.items.size();
         i += node.is_dict() ? 2U : 1U) {
      if (node.items[i].is_tensor() || (!node.is_dict() && node.items[i].kind == Kind::plain))
        continue;
      const std::string path =
          prefix + (node.is_dict() ? name_of_key(node.items[i - 1]) : std::to_string(i));
      if (node.is_dict()) taken_.insert(path);
      index(node.items[i], path + '.');
    }
  }

  /// The deepest dict whose path starts the name, and the rest of the name as the key in it.
  std::pair<Node*, std::string> home_of(const std::string& name) const {
    for (std::size_t length = name.size() + 1; length-- > 0;) {
      if (length != 0 && name[length - 1] != '.') continue;
      if (const auto dict = dicts_.find(name.substr(0, length)); dict != dicts_.end())
        return {dict->second, name.substr(length)};
    }
    return {nullptr, ""};
  }

  /// Appends the new entries to their dicts. Inner dicts go first: appending to a dict can move its
  /// children in memory, and `additions` finds them by address.
  static void extend(Node& node, const std::map<Node*, std::vector<Node>>& additions) {
    for (Node& item : node.items) extend(item, additions);
    if (const auto found = additions.find(&node); found != additions.end())
      node.items.insert(node.items.end(), found->second.begin(), found->second.end());
  }

  const Archive& archive_;
  /// The tensors that have a place in the tree already.
  std::set<std::string> placed_;
  /// The paths of the dicts' values that are not tensors.
  std::set<std::string> taken_;
  std::map<std::string, Node*> dicts_;
  /// Whether the tree says where any of the archive's tensors goes, and whether it lost any.
  bool describes_any_ = false;
  bool lost_any_ = false;
};

}  // namespace

std::optional<Node> fit_tree(Node tree, const Archive& archive) {
  return Fitter(archive).fit(std::move(tree));
}

}  // namespace tenfold
