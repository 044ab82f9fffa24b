#include "passes/fit.h"

#include <algorithm>

#include "core/text.h"
#include "model/layout.h"
#include "model/payload.h"
#include "model/records.h"

namespace tenfold::passes {
namespace {

using formats::Format;

void report_what_has_no_place(const Archive& archive, const Format& format, Losses& losses) {
  if (const auto& payload = archive.payload();
      payload && payload->format != format.id && !payload->description.empty()) {
    losses.push_back(payload->description);
  }
  std::vector<std::string> keys;
  for (const auto& [key, value] : archive.metadata()) keys.push_back(key);
  if (!format.holds_metadata && !keys.empty()) losses.push_back("metadata: " + quote_some(keys));
  std::vector<std::string> names;
  for (const auto& [name, tensor] : archive) {
    const auto has_attributes = [](const Tensor& each) {
      return !each.attributes().empty() && !own_attributes(each).empty();
    };
    if (has_attributes(tensor) || std::ranges::any_of(tensor.children(), has_attributes))
      names.push_back(name);
  }
  if (!format.holds_attributes && !names.empty())
    losses.push_back("the attributes of " + quote_some(names));
}

/// The tree as it will be written; nothing if there is none, or it is lost.
std::optional<Tree> tree_to_write(const Archive& archive, const Format& format, bool is_split,
                                  Losses& losses) {
  if (!has_tree(archive)) return std::nullopt;
  Tree whole = tree_in(archive);
  const bool is_bare_tensor = whole.root.kind == Node::Kind::tensor;
  auto root = fit_tree(std::move(whole.root), archive);
  if (root && (format.holds_metadata || (format.holds_tree && !is_split)))
    return Tree{*std::move(root), whole.position};
  if (is_bare_tensor) return std::nullopt;
  std::string loss = "the checkpoint's nesting and its values that are not tensors";
  if (!root) loss += ", since its tensors are all renamed or left out";
  if (root && format.holds_tree) loss += ", in shards";
  losses.push_back(loss);
  return std::nullopt;
}

}  // namespace

void raise_objections(const Archive& archive, const Format& format) {
  std::vector<std::pair<formats::Objection, std::vector<std::string>>> groups;
  for (const auto& [name, tensor] : archive) {
    auto objection = format.objection_to(name, tensor);
    if (!objection) continue;
    auto group = std::ranges::find(groups, objection->what,
                                   [](const auto& other) { return other.first.what; });
    if (group == groups.end()) group = groups.insert(group, {*std::move(objection), {}});
    group->second.push_back(name);
  }
  if (groups.empty()) return;
  Error error(ErrorKind::loss, "");
  for (const auto& [objection, names] : groups) {
    error.suggest(fmt::format("{}{} cannot hold {}, as in {}", error.message().empty() ? "" : ". ",
                              format.id, objection.what, quote_some(names)),
                  {});
    if (objection.remedy) {
      error.suggest("; pass {} or {}", {*objection.remedy, {"exclude"}});
    } else {
      error.suggest("; pass {}", {{"exclude"}});
    }
  }
  throw Error(error.in_tensor(groups[0].second[0]));
}

Archive fit_to_format(Archive archive, const Format& format, bool is_split, Losses& losses) {
  report_what_has_no_place(archive, format, losses);
  std::optional<Tree> tree = tree_to_write(archive, format, is_split, losses);
  recorded_tree(archive) = nullptr;
  if (tree && format.holds_metadata) {
    encode_tree(*std::move(tree), all_ties(archive), archive.metadata());
  } else if (tree) {
    recorded_tree(archive) = std::make_shared<const Tree>(*std::move(tree));
  } else if (format.holds_metadata && !format.holds_ties) {
    encode_ties(archive, archive.metadata());
  }
  return archive;
}

}  // namespace tenfold::passes
