#include "passes/branch.h"

#include <algorithm>
#include <cctype>
#include <utility>

#include "core/fail.h"
#include "core/text.h"
#include "model/payload.h"
#include "model/records.h"
#include "passes/rename.h"

namespace tenfold::passes {
namespace {

bool is_under(std::string_view name, std::string_view branch) {
  return name.size() > branch.size() + 1 && name.starts_with(branch) &&
         (name[branch.size()] == '.' || name[branch.size()] == '/');
}

/// A dict's keys may have dots themselves, so a branch can also be a part of a dict.
std::optional<Node> subtree(const Node& node, std::string_view branch) {
  if (node.kind == Node::Kind::object) return subtree(node.items[1], branch);
  if (node.kind == Node::Kind::state) return subtree(node.items[0], branch);
  if (!node.is_dict() && node.kind != Node::Kind::list && node.kind != Node::Kind::tuple)
    return std::nullopt;
  Node part{node.kind};
  for (std::size_t i = node.is_dict() ? 1 : 0; i < node.items.size();
       i += node.is_dict() ? 2U : 1U) {
    const std::string key = node.is_dict() ? name_of_key(node.items[i - 1]) : std::to_string(i);
    if (key == branch) return node.items[i];
    if (is_under(key, branch))
      part.items.insert(part.items.end(), {Node::of(key.substr(branch.size() + 1)), node.items[i]});
    if (!is_under(branch, key)) continue;
    if (auto inner = subtree(node.items[i], branch.substr(key.size() + 1))) return inner;
  }
  return part.items.empty() ? std::nullopt : std::optional(part);
}

void shorten_names(Node& node, std::string_view branch) {
  if (node.is_tensor() && is_under(node.text(), branch))
    node.items[0].value = node.text().substr(branch.size() + 1);
  for (Node& item : node.items) shorten_names(item, branch);
}

[[noreturn]] void fail_no_branch(const Archive& archive, const std::string& branch) {
  if (archive.contains(branch))
    throw make_error(ErrorKind::invalid_argument, "{} is one tensor, not a branch", quote(branch))
        .suggest("; pass {}", {{"include", branch}});
  std::vector<std::string> tops;
  for (const auto& entry : archive) {
    const std::size_t end = entry.name.find_first_of("./");
    if (end != std::string::npos) tops.push_back(entry.name.substr(0, end));
  }
  std::ranges::sort(tops);
  tops.erase(std::ranges::unique(tops).begin(), tops.end());
  fail(ErrorKind::tensor_not_found, "no tensor lies under {}; {}", quote(branch),
       tops.empty() ? "the names have no branches" : "the top branches are " + quote_some(tops));
}

/// HDF5's other groups go, and their attributes with them.
void drop_other_groups(Archive& archive, const std::string& branch) {
  if (!archive.payload() || archive.payload()->groups.empty()) return;
  std::vector<std::string>& groups = Payload::edit(archive).groups;
  const auto is_other = [&](const std::string& path) {
    return path != branch && !is_under(path, branch);
  };
  std::vector<Attributes::Entry> kept;
  std::ranges::remove_copy_if(archive.metadata(), std::back_inserter(kept), [&](const auto& entry) {
    const std::string path = entry.first.substr(0, entry.first.rfind('/'));
    return path != entry.first && is_other(path) && std::ranges::count(groups, path) != 0;
  });
  archive.metadata() = Attributes(std::move(kept));
  std::erase_if(groups, is_other);
}

}  // namespace

Archive select_branch(Archive archive, std::string branch) {
  if (branch.ends_with('.') || branch.ends_with('/')) branch.pop_back();
  const auto is_outside = [&](const Archive::Entry& entry) {
    return !is_under(entry.name, branch);
  };
  if (std::ranges::all_of(archive, is_outside)) fail_no_branch(archive, branch);
  decode_records(archive);
  const auto tree = fitted_tree(archive);
  const std::shared_ptr<const Tree> recorded = std::exchange(recorded_tree(archive), nullptr);
  archive.remove_if(is_outside);
  drop_other_groups(archive, branch);

  std::string pattern = "^";
  for (const char each : branch)
    pattern.append(std::ispunct(static_cast<unsigned char>(each)) != 0 ? 1 : 0, '\\') += each;
  const Rename to_nothing{pattern + "[./]", ""};
  Renamer renamer(std::span(&to_nothing, 1));
  archive = rename(std::move(archive), renamer);
  if (auto root = tree ? subtree(*tree, branch) : std::nullopt; root && !is_flat(*root)) {
    shorten_names(*root, branch);
    recorded_tree(archive) = std::make_shared<const Tree>(*std::move(root), recorded->position);
  }
  return archive;
}

}  // namespace tenfold::passes
