#include <algorithm>
#include <map>
#include <set>

#include "core/fail.h"
#include "core/text.h"
#include "model/payload.h"
#include "model/records.h"
#include "passes/names.h"
#include "passes/substitution.h"

namespace tenfold::passes {
namespace {

using NewNames = std::map<std::string, std::string>;

std::string apply_all(std::vector<Substitution>& rules, std::string name) {
  for (Substitution& rule : rules) name = rule.apply(name);
  return name;
}

/// Where a rename changes one key of a path, the key is changed in its place. Any other renamed
/// tensor is taken out, and fitting the tree then finds it a new place.
class TreeRenamer {
 public:
  TreeRenamer(const NewNames& names, std::vector<Substitution>& rules)
      : names_(names), rules_(rules) {}

  /// The prefixes are the node's path and a dot, before and after.
  void rename(Node& node, const std::string& before, const std::string& after) {
    if (node.is_tensor()) return rename_leaf(node, after);
    if (node.kind == Node::Kind::object) return rename(node.items[1], before, after);
    if (node.kind == Node::Kind::state) {
      rename(node.items[0], before, after);
      // torch keeps each module's version in a dict, under the module's name.
      for (Node& versions : node.items[1].items) rename_modules(versions, before, after);
      return rename(node.items[1], before, after);
    }
    std::set<std::string> keys;
    for (std::size_t i = 0; node.is_dict() && i < node.items.size(); i += 2)
      keys.insert(name_of_key(node.items[i]));
    const bool is_state_dict =
        node.kind == Node::Kind::ordered && std::ranges::any_of(node.items, &Node::is_tensor);
    for (std::size_t i = node.is_dict() ? 1 : 0; i < node.items.size();
         i += node.is_dict() ? 2U : 1U) {
      const auto leaves =
          find_nodes(node.items[i], [](const Node& each) { return each.is_tensor(); });
      if (leaves.empty() && !is_state_dict) continue;
      std::string key = node.is_dict() ? name_of_key(node.items[i - 1]) : std::to_string(i);
      const std::string old_path = before + key;
      const std::string path =
          leaves.empty() ? apply_all(rules_, old_path) : path_for(leaves, old_path, after + key);
      if (node.is_dict() && path.size() > after.size() && path.starts_with(after) &&
          keys.insert(path.substr(after.size())).second) {
        key = path.substr(after.size());
        node.items[i - 1] = Node::of(key);
      }
      rename(node.items[i], old_path + '.', after + key + '.');
    }
  }

 private:
  void rename_leaf(Node& leaf, const std::string& after) const {
    const bool is_in_place = names_.at(leaf.text()) + '.' == after;
    leaf.items[0].value = names_.at(leaf.text());
    leaf.has_moved = !is_in_place;
  }

  void rename_modules(Node& versions, const std::string& before, const std::string& after) {
    for (std::size_t i = 0; versions.is_dict() && i < versions.items.size(); i += 2) {
      const std::string path = apply_all(rules_, before + name_of_key(versions.items[i]) + '.');
      if (path.starts_with(after) && (path == after || path.ends_with('.')))
        versions.items[i] = Node::of(
            path == after ? "" : path.substr(after.size(), path.size() - after.size() - 1));
    }
  }

  /// The start that the leaves' new names have in place of `old_path`, if that is all that changed.
  std::string path_for(const std::vector<const Node*>& leaves, const std::string& old_path,
                       const std::string& unchanged) const {
    const auto rest_of = [&](const Node* leaf) {
      return leaf->text().substr(std::min(old_path.size(), leaf->text().size()));
    };
    const std::string& name = names_.at(leaves[0]->text());
    const std::string rest = rest_of(leaves[0]);
    if (!rest.empty() && name.starts_with(unchanged + '.')) return unchanged;
    const std::string path = name.substr(0, name.size() - std::min(rest.size(), name.size()));
    return std::ranges::all_of(
               leaves,
               [&](const Node* leaf) { return names_.at(leaf->text()) == path + rest_of(leaf); })
               ? path
               : unchanged;
  }

  const NewNames& names_;
  std::vector<Substitution>& rules_;
};

/// A group is renamed as the start of its members' names is, and its attributes go with it.
void rename_groups(std::vector<std::string>& groups, Attributes& metadata,
                   std::vector<Substitution>& rules) {
  if (groups.empty()) return;
  NewNames starts;
  for (std::string& path : groups) {
    std::string start = apply_all(rules, path + '/');
    if (!start.empty() && !start.ends_with('/')) continue;
    starts.emplace(path + '/', start);
    path = start.substr(0, start.rfind('/'));
  }
  std::vector<Attributes::Entry> entries(metadata.begin(), metadata.end());
  for (auto& [key, value] : entries) {
    const auto start = starts.find(key.substr(0, key.rfind('/') + 1));
    if (start != starts.end()) key.replace(0, start->first.size(), start->second);
  }
  metadata = Attributes(std::move(entries));
}

void rename_one(Archive& archive, std::vector<Substitution>& rules) {
  decode_records(archive);
  auto tree = fitted_tree(archive);
  const Ties ties = recorded_ties(archive);
  const std::vector<Archive::Entry> entries(archive.begin(), archive.end());
  archive.remove_if([](const Archive::Entry&) { return true; });
  NewNames names;
  std::map<std::string, std::string_view> old_names;
  for (const auto& [old_name, tensor] : entries) {
    std::string name = apply_all(rules, old_name);
    if (const auto [other, is_new] = old_names.emplace(name, old_name); !is_new) {
      fail(ErrorKind::invalid_argument, "renaming gives both {} and {} the name {}",
           quote(other->second), quote(old_name), quote(name));
    }
    archive.add(name, tensor);
    names.emplace(old_name, std::move(name));
  }
  for (const auto& [alias, name] : Attributes(archive.aliases())) {
    if (const auto found = names.find(name.as_string()); found != names.end())
      archive.aliases().set(alias, found->second);
  }
  if (archive.payload()) {
    Payload& payload = Payload::edit(archive);
    for (Payload::Check& check : payload.checks) {
      check.covers_more |= std::erase_if(check.tensors, [&](const std::string& name) {
                             return !names.contains(name);
                           }) != 0;
      for (std::string& name : check.tensors) name = names.at(name);
    }
    rename_groups(payload.groups, archive.metadata(), rules);
  }
  for (const auto& [name, number] : ties) {
    if (const auto found = names.find(name); found != names.end())
      recorded_ties(archive)[found->second] = number;
  }
  if (!tree) return;
  TreeRenamer(names, rules).rename(*tree, "", "");
  recorded_tree(archive) =
      std::make_shared<const Tree>(*std::move(tree), recorded_tree(archive)->position);
}

}  // namespace

void rename(std::span<Archive> archives, const std::vector<std::string>& rules,
            const Execution& execution) {
  if (rules.empty()) return;
  std::vector<Substitution> parsed;
  std::ranges::transform(rules, std::back_inserter(parsed), Substitution::parse);
  for (Archive& archive : archives) rename_one(archive, parsed);
  for (std::size_t i = 0; i < rules.size(); ++i) {
    if (!parsed[i].has_matched())
      warn(execution, fmt::format("the rename {} matches no name", quote(rules[i])));
  }
}

}  // namespace tenfold::passes
