#include "model/tree.h"

#include <fmt/format.h>

#include <algorithm>
#include <array>
#include <cmath>
#include <map>
#include <set>

#include "codecs/json.h"
#include "core/fail.h"
#include "core/text.h"
#include "io/identity.h"
#include "model/layout.h"

namespace tenfold {
namespace {

using Kind = Node::Kind;

constexpr auto kind_names = std::to_array<std::string_view>(
    {"",        "list",    "tuple",  "set",       "size",   "complex", "dict",
     "ordered", "counter", "tensor", "parameter", "frozen", "array",   "bytes",
     "text",    "int",     "float",  "dtype",     "device", "state",   "object"});

/// Objects and attributes add levels of their own to those that `Limits` allows.
constexpr std::uint64_t deepest = 1024;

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

Node from_value(const Value& value) {
  if (value.kind() != Value::Kind::array && value.kind() != Value::Kind::map)
    return {.value = value};
  const Value::Array& items = value.as_array();
  const auto* name = std::ranges::find(kind_names, items.empty() ? "" : items[0].as_string());
  if (name == kind_names.begin() || name == kind_names.end()) reject("a node is of no known kind");
  Node node{static_cast<Kind>(name - kind_names.begin())};
  for (const Value& item : std::span(items).subspan(1)) node.items.push_back(from_value(item));
  if (!is_well_formed(node)) reject("a node of kind {} has the wrong items", *name);
  return node;
}

/// Does the work of `fit_tree`.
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
      has_bearing_ |= key != name;
      additions[dict].insert(additions[dict].end(),
                             {Node::of(key), Node{Kind::tensor, {{.value = name}}}});
    }
    if (!stays && !has_bearing_) return std::nullopt;
    extend(tree, additions);
    return has_bearing_ || !lost_any_ ? std::optional(std::move(tree)) : std::nullopt;
  }

 private:
  /// Returns whether the node stays. In a list, None keeps the place of one that does not.
  bool prune(Node& node) {
    if (node.is_tensor()) {
      const bool stays = archive_.contains(node.text());
      (stays ? has_bearing_ : lost_any_) = true;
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
        kept.emplace_back();
      }
    }
    node.items = std::move(kept);
    return true;
  }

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

  std::pair<Node*, std::string> home_of(const std::string& name) const {
    for (std::size_t length = name.size() + 1; length-- > 0;) {
      if (length != 0 && name[length - 1] != '.') continue;
      if (const auto dict = dicts_.find(name.substr(0, length)); dict != dicts_.end())
        return {dict->second, name.substr(length)};
    }
    return {nullptr, ""};
  }

  /// Children first, since growing a node moves them.
  static void extend(Node& node, const std::map<Node*, std::vector<Node>>& additions) {
    for (Node& item : node.items) extend(item, additions);
    if (const auto found = additions.find(&node); found != additions.end())
      node.items.insert(node.items.end(), found->second.begin(), found->second.end());
  }

  const Archive& archive_;
  std::set<std::string> placed_;
  /// The paths of the dicts' values that are not tensors.
  std::set<std::string> taken_;
  std::map<std::string, Node*> dicts_;
  bool has_bearing_ = false;
  bool lost_any_ = false;
};

void mark_ties_in(Node& node, const Archive& archive,
                  std::map<std::string, std::string>& first_names) {
  if (!node.is_tensor()) {
    for (Node& item : node.items) mark_ties_in(item, archive, first_names);
    return;
  }
  const Tensor& tensor = archive.at(node.text());
  const auto [first, is_new] = first_names.emplace(
      to_string(tensor.shape()) +
          (tensor.parts().empty() ? ""
                                  : std::to_string(tensor.parts()[0].source->identity().hash())),
      node.text());
  if (!is_new && node.items.size() == 1 && tensor.is_tied_to(archive.at(first->second)))
    node.items.push_back({.value = first->second});
}

void gather_nodes(const Node& node, bool (*wanted)(const Node&), std::vector<const Node*>& found) {
  if (wanted(node)) found.push_back(&node);
  for (const Node& item : node.items) gather_nodes(item, wanted, found);
}

}  // namespace

Node Node::of(const Value& scalar) {
  const auto spelled = [](Kind as, std::string text) {
    return Node{as, {{.value = std::move(text)}}};
  };
  if (scalar.kind() == Value::Kind::bytes) return spelled(Kind::bytes, to_hex(scalar.as_bytes()));
  if (scalar.kind() == Value::Kind::string && !is_utf8(scalar.as_string()))
    return spelled(Kind::text, to_hex(bytes_of(scalar.as_string())));
  if (scalar.kind() == Value::Kind::floating && !std::isfinite(scalar.as_double()))
    return spelled(Kind::real,
                   std::isnan(scalar.as_double()) ? "nan" : fmt::to_string(scalar.as_double()));
  return {.value = scalar};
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
    if (dict.items[i].scalar().kind() != Value::Kind::string || !dict.items[i + 1].is_tensor())
      return false;
  }
  return dict.is_dict();
}

Node flat_tree(const Archive& archive) {
  Node tree{Kind::dict};
  for (const auto& entry : archive) {
    tree.items.push_back(Node::of(entry.name));
    tree.items.push_back({Kind::tensor, {{.value = entry.name}}});
  }
  return tree;
}

Value to_value(const Node& tree) {
  if (tree.kind == Kind::plain) return tree.value;
  Value::Array items{kind_names.at(static_cast<std::size_t>(tree.kind))};
  for (const Node& item : tree.items) items.push_back(to_value(item));
  return items;
}

Node parse_tree(const Value& text) try {
  return from_value(codecs::parse_json(text.as_string(), deepest));
} catch (const Error& error) {
  reject_tree(error.message());
}

void reject_tree(std::string_view fault) {
  throw make_error(ErrorKind::invalid_file, "the metadata {} is damaged: {}", tree_key, fault)
      .suggest(". Pass {} to drop it", {{"meta", fmt::format("{}=", tree_key)}});
}

void join_trees(Node& first, Node second, const Clash& clash, const std::string& path) {
  Node& into = first.kind == Kind::state ? first.items[0] : first;
  Node& from = second.kind == Kind::state ? second.items[0] : second;
  if (!into.is_dict() || !from.is_dict()) {
    if (to_value(first) != to_value(second)) clash(first, second, path);
    return;
  }
  std::map<std::string, std::size_t> places;
  for (std::size_t i = 0; i < into.items.size(); i += 2)
    places.emplace(name_of_key(into.items[i]), i + 1);
  for (std::size_t i = 0; i < from.items.size(); i += 2) {
    if (const auto place = places.find(name_of_key(from.items[i])); place != places.end()) {
      join_trees(into.items[place->second], std::move(from.items[i + 1]), clash,
                 path + (path.empty() ? "" : ".") + place->first);
    } else {
      into.items.insert(into.items.end(), {from.items[i], from.items[i + 1]});
    }
  }
}

std::optional<Node> stored_tree(const Archive& archive) {
  const Value* text = archive.metadata().find(tree_key);
  return text == nullptr ? std::nullopt : fit_tree(parse_tree(*text), archive);
}

std::optional<Node> fit_tree(Node tree, const Archive& archive) {
  return Fitter(archive).fit(std::move(tree));
}

void mark_ties(Node& tree, const Archive& archive) {
  std::map<std::string, std::string> first_names;
  mark_ties_in(tree, archive, first_names);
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
