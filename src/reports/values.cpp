#include "reports/values.h"

#include <fmt/format.h>
#include <tenfold/text.h>

#include "model/tree.h"

namespace tenfold::reports {
namespace {

using Kind = Node::Kind;

const Node& unwrapped(const Node& node) {
  const Node* inner = &node;
  while (inner->kind == Kind::state || inner->kind == Kind::object)
    inner = &inner->items[inner->kind == Kind::state ? 0 : 1];
  return *inner;
}

bool is_sequence(const Node& node) { return node.kind >= Kind::list && node.kind <= Kind::complex; }

/// A key may have dots in it, so every child whose key starts the path is tried.
const Node* find_path(const Node& wrapped, std::string_view path) {
  const Node& node = unwrapped(wrapped);
  if (!node.is_dict() && !is_sequence(node)) return nullptr;
  const std::size_t step = node.is_dict() ? 2 : 1;
  for (std::size_t i = step - 1; i < node.items.size(); i += step) {
    const std::string key = node.is_dict() ? name_of_key(node.items[i - 1]) : std::to_string(i);
    if (path == key) return &node.items[i];
    if (!path.starts_with(key + '.')) continue;
    if (const Node* found = find_path(node.items[i], path.substr(key.size() + 1))) return found;
  }
  return nullptr;
}

Value plain_value(const Node& wrapped) {
  const Node& node = unwrapped(wrapped);
  if (node.is_tensor()) return "<tensor " + node.text() + '>';
  if (node.is_dict()) {
    Value::Map entries;
    for (std::size_t i = 0; i < node.items.size(); i += 2)
      entries.emplace_back(name_of_key(node.items[i]), plain_value(node.items[i + 1]));
    return entries;
  }
  if (node.kind == Kind::dtype || node.kind == Kind::device) return node.text();
  if (!is_sequence(node)) return node.scalar();
  Value::Array items;
  for (const Node& item : node.items) items.push_back(plain_value(item));
  return items;
}

/// Line breaks and tabs stay, so that a template can be read.
std::string printable_lines(std::string_view text) {
  std::string result;
  for (std::size_t end = 0; (end = text.find_first_of("\n\t")) != std::string_view::npos;) {
    result += printable(text.substr(0, end)) + text[end];
    text.remove_prefix(end + 1);
  }
  return result + printable(text);
}

std::string whole(const Value& value) {
  if (value.kind() == Value::Kind::string) return printable_lines(value.as_string());
  if (value.kind() == Value::Kind::floating && value.dtype() == DType::float32)
    return fmt::format("{}", static_cast<float>(value.as_double()));
  return to_json(value, 2);
}

}  // namespace

std::optional<std::string> show_value(const Archive& archive, const std::string& name) {
  if (const Value* value = archive.metadata().find(name)) return whole(*value);
  const auto& tree = recorded_tree(archive);
  const Node* found = tree ? find_path(tree->root, name) : nullptr;
  // A tensor that the tree still has was left out.
  return found != nullptr && !found->is_tensor() ? std::optional(whole(plain_value(*found)))
                                                 : std::nullopt;
}

}  // namespace tenfold::reports
