#include "model/tree_builder.h"

#include "core/fail.h"
#include "core/text.h"

namespace tenfold {

void TreeBuilder::add(std::span<const Value> path, Node leaf) {
  if (path.size() > max_nesting_)
    fail(ErrorKind::limit, "the checkpoint is nested deeper than {} levels", max_nesting_);
  const auto reject_clash = [&] {
    reject("its tree has two things at {}", quote(to_json(Value::Array(path.begin(), path.end()))));
  };
  Node* node = &root_;
  Branch* branch = &top_;
  for (const Value& step : path) {
    const bool is_position = step.kind() == Value::Kind::integer;
    const Node::Kind kind = is_position ? Node::Kind::list : Node::Kind::dict;
    if (branch->is_leaf || (!branch->children.empty() && node->kind != kind)) reject_clash();
    node->kind = kind;
    std::unique_ptr<Branch>& child =
        branch->children[is_position ? to_json(step) : step.as_string()];
    if (!child) {
      if (!is_position) node->items.push_back(Node::of(step));
      child = std::make_unique<Branch>();
      child->position = is_position ? step.as_uint() : node->items.size();
    }
    if (child->position >= node->items.size()) {
      const std::uint64_t gaps = child->position - node->items.size();
      if (gaps > gaps_left_) fail(ErrorKind::limit, "a list in its tree has too many gaps");
      gaps_left_ -= gaps;
      node->items.resize(child->position + 1);
    }
    branch = child.get();
    node = &node->items[branch->position];
  }
  if (branch->is_leaf || !branch->children.empty()) reject_clash();
  branch->is_leaf = true;
  *node = std::move(leaf);
}

void set_tree(Archive& archive, Node tree) {
  if (!is_flat(tree))
    recorded_tree(archive) = std::make_shared<const Tree>(Tree{std::move(tree), 0});
}

}  // namespace tenfold
