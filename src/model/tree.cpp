#include "model/tree.h"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <array>
#include <cmath>
#include <map>
#include <set>

#include "core/fail.h"
#include "core/text.h"

namespace tenfold {
namespace {

using Kind = Node::Kind;

constexpr auto kind_names = std::to_array<std::string_view>(
    {"",        "list",    "tuple",  "set",       "size",   "complex", "dict",
     "ordered", "counter", "tensor", "parameter", "frozen", "array",   "bytes",
     "text",    "int",     "float",  "dtype",     "device", "state",   "object"});

bool is_string(const Node& node) { return node.value.kind() == Value::Kind::string; }

bool is_well_formed(const Node& node) {
  const auto& items = node.items;
  if (node.is_dict()) return items.size() % 2 == 0;
  if (node.is_tensor())
    return !items.empty() && items.size() <= 2 && std::ranges::all_of(items, is_string);
  if (node.kind == Kind::complex) return items.size() == 2;
  if (node.kind == Kind::state)
    return items.size() == 2 && items[0].kind == Kind::ordered && items[1].kind == Kind::dict;
  if (node.kind == Kind::object) return items.size() == 2 && is_string(items[0]);
  if (node.kind >= Kind::bytes && (items.size() != 1 || !is_string(items[0]))) return false;
  return node.kind < Kind::bytes || node.kind > Kind::integer || from_hex(node.text());
}

void gather_nodes(const Node& node, bool (*wanted)(const Node&), std::vector<const Node*>& found) {
  if (wanted(node)) found.push_back(&node);
  for (const Node& item : node.items) gather_nodes(item, wanted, found);
}

}  // namespace

Node Node::of(Value scalar) {
  if (scalar.kind() == Value::Kind::bytes) return tagged(Kind::bytes, to_hex(scalar.as_bytes()));
  if (scalar.kind() == Value::Kind::string && !is_utf8(scalar.as_string()))
    return tagged(Kind::text, to_hex(bytes_of(scalar.as_string())));
  if (scalar.kind() == Value::Kind::floating && !std::isfinite(scalar.as_double()))
    return tagged(Kind::real,
                  std::isnan(scalar.as_double()) ? "nan" : fmt::to_string(scalar.as_double()));
  return {.value = std::move(scalar)};
}

Node Node::tagged(Kind kind, std::string text) {
  Node node{kind};
  node.items.push_back({.value = std::move(text)});
  return node;
}

Value Node::scalar() const {
  if (kind == Kind::real)
    return text() == "inf" ? HUGE_VAL : text() == "-inf" ? -HUGE_VAL : std::nan("");
  if (kind != Kind::bytes && kind != Kind::text) return value;
  const Value::Bytes bytes = from_hex(text()).value_or(Value::Bytes());
  return kind == Kind::bytes ? Value(bytes) : Value(as_text(bytes));
}

std::string name_of_key(const Node& key) {
  if (key.kind == Kind::object) return name_of_key(key.items[1]);
  if (is_string(key)) return key.value.as_string();
  const Value scalar = key.scalar();
  if (scalar.kind() == Value::Kind::string) return scalar.as_string();
  if (scalar.kind() == Value::Kind::bytes) return std::string(as_text(scalar.as_bytes()));
  if (scalar.kind() == Value::Kind::boolean) return scalar.as_bool() ? "True" : "False";
  if (key.kind == Kind::plain) return scalar.kind() == Value::Kind::null ? "None" : to_json(scalar);
  std::string name;
  for (const Node& item : key.items)
    name.append(name.empty() ? 0 : 1, ',').append(name_of_key(item));
  return name;
}

bool is_flat(const Node& tree) {
  const Node& dict = tree.kind == Kind::state ? tree.items[0] : tree;
  for (std::size_t i = 0; dict.is_dict() && i < dict.items.size(); i += 2) {
    const Node& key = dict.items[i];
    if ((!is_string(key) && key.kind != Kind::text) || !dict.items[i + 1].is_tensor()) return false;
  }
  return dict.is_dict();
}

Node flat_tree(const Archive& archive) {
  Node tree{Kind::dict};
  tree.items.reserve(2 * archive.size());
  for (const auto& entry : archive) {
    tree.items.push_back(Node::of(entry.name));
    tree.items.push_back(Node::tagged(Kind::tensor, entry.name));
  }
  return tree;
}

Node to_node(const Value& value) {
  if (value.kind() != Value::Kind::array && value.kind() != Value::Kind::map)
    return Node::of(value);
  const Value::Array& items = value.as_array();
  const auto* name = std::ranges::find(kind_names, items.empty() ? "" : items[0].as_string());
  if (name == kind_names.begin() || name == kind_names.end()) reject("a node is of no known kind");
  Node node{static_cast<Kind>(name - kind_names.begin())};
  for (const Value& item : std::span(items).subspan(1))
    node.items.push_back(node.is_tensor() ? Node{.value = item} : to_node(item));
  if (!is_well_formed(node)) reject("a node of kind {} has the wrong items", *name);
  return node;
}

Value to_value(const Node& tree) {
  if (tree.kind == Kind::plain) return tree.value;
  Value::Array items{kind_names.at(static_cast<std::size_t>(tree.kind))};
  for (const Node& item : tree.items) items.push_back(to_value(item));
  return items;
}

void TreeJoiner::join(Node& first, Keys& keys, Node second, const Clash& clash,
                      const std::string& path) {
  Node& into = first.kind == Kind::state ? first.items[0] : first;
  Node& from = second.kind == Kind::state ? second.items[0] : second;
  if (!into.is_dict() || !from.is_dict()) {
    if (to_value(first) != to_value(second)) clash(first, second, path);
    keys.inner.clear();  // The value may have been replaced.
    return;
  }
  const auto note_from = [&](std::size_t start) {
    for (std::size_t i = start; i < into.items.size(); i += 2)
      keys.inner.emplace(name_of_key(into.items[i]), std::make_unique<Keys>(i + 1));
  };
  if (keys.inner.empty()) note_from(0);
  const std::size_t old_size = into.items.size();
  for (std::size_t i = 0; i < from.items.size(); i += 2) {
    if (const auto known = keys.inner.find(name_of_key(from.items[i])); known != keys.inner.end()) {
      join(into.items[known->second->position], *known->second, std::move(from.items[i + 1]), clash,
           path + (path.empty() ? "" : ".") + known->first);
    } else {
      into.items.insert(into.items.end(), {from.items[i], from.items[i + 1]});
    }
  }
  note_from(old_size);
}

std::vector<const Node*> find_nodes(const Node& tree, bool (*wanted)(const Node&)) {
  std::vector<const Node*> found;
  gather_nodes(tree, wanted, found);
  return found;
}

std::vector<std::string> classes_in(const Node& tree) {
  std::set<std::string> classes;
  for (const Node* node :
       find_nodes(tree, [](const Node& each) { return each.kind == Kind::object; }))
    classes.insert(node->text());
  return {classes.begin(), classes.end()};
}

std::string describe_objects(const std::vector<std::string>& classes) {
  std::vector<std::string> quoted;
  std::ranges::transform(classes, std::back_inserter(quoted), quote);
  return fmt::format(
      "more than the plain data of these Python objects, which Tenfold never rebuilds: {:.2000}",
      fmt::to_string(fmt::join(quoted, ", ")));
}

}  // namespace tenfold
