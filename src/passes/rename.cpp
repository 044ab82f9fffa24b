#include "passes/rename.h"

#include <algorithm>
#include <map>
#include <set>

#include "core/fail.h"
#include "core/text.h"
#include "model/payload.h"
#include "model/records.h"
#include "transforms/spared.h"

namespace tenfold::passes {
namespace {

using NewNames = std::map<std::string, std::string>;

/// Where a rename changes one key of a path, the key is changed in its place. Any other renamed
/// tensor is taken out, and fitting the tree then finds it a new place.
class TreeRenamer {
 public:
  TreeRenamer(const NewNames& names, Renamer& renamer) : names_(names), renamer_(renamer) {}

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
          leaves.empty() ? renamer_.apply(old_path) : path_for(leaves, old_path, after + key);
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
      const std::string path = renamer_.apply(before + name_of_key(versions.items[i]) + '.');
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
  Renamer& renamer_;
};

/// A group is renamed as the start of its members' names is, and its attributes go with it.
void rename_groups(std::vector<std::string>& groups, Attributes& metadata, Renamer& renamer) {
  if (groups.empty()) return;
  NewNames starts;
  for (std::string& path : groups) {
    std::string start = renamer.apply(path + '/');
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

/// Returns each tensor's new name.
NewNames rename_tensors(Archive& archive, Renamer& renamer) {
  const std::vector<Archive::Entry> entries(archive.begin(), archive.end());
  const Ties ties = recorded_ties(archive);
  archive.remove_if([](const Archive::Entry&) { return true; });
  NewNames names;
  std::map<std::string, std::string_view> old_names;
  for (const auto& [old_name, tensor] : entries) {
    std::string name = renamer.apply(old_name);
    if (const auto [other, is_new] = old_names.emplace(name, old_name); !is_new) {
      fail(ErrorKind::invalid_argument, "renaming gives both {} and {} the name {}",
           quote(other->second), quote(old_name), quote(name));
    }
    archive.add(name, tensor);
    if (const auto tie = ties.find(old_name); tie != ties.end())
      recorded_ties(archive)[name] = tie->second;
    names.emplace(old_name, std::move(name));
  }
  return names;
}

void rename_in_checks(std::vector<Payload::Check>& checks, const NewNames& names) {
  for (Payload::Check& check : checks) {
    // A tensor that was left out must not pass for another that now has its name.
    const auto is_left_out = [&](const std::string& name) { return !names.contains(name); };
    check.covers_more |= std::erase_if(check.tensors, is_left_out) != 0;
    for (std::string& name : check.tensors) name = names.at(name);
  }
}

}  // namespace

Archive rename(Archive archive, Renamer& renamer) {
  if (renamer.empty()) return archive;
  transforms::remember_quantized(archive);
  decode_records(archive);
  auto tree = fitted_tree(archive);
  const NewNames names = rename_tensors(archive, renamer);
  for (const auto& [alias, name] : Attributes(archive.aliases())) {
    if (const auto found = names.find(name.as_string()); found != names.end())
      archive.aliases().set(alias, found->second);
  }
  if (archive.payload()) {
    Payload& payload = Payload::edit(archive);
    rename_in_checks(payload.checks, names);
    rename_groups(payload.groups, archive.metadata(), renamer);
  }
  if (tree) {
    TreeRenamer(names, renamer).rename(*tree, "", "");
    recorded_tree(archive) =
        std::make_shared<const Tree>(*std::move(tree), recorded_tree(archive)->position);
  }
  return archive;
}

}  // namespace tenfold::passes
