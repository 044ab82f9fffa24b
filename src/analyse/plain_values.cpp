#include "analyse/plain_values.h"

#include <algorithm>
#include <iterator>
#include <set>
#include <utility>

#include "model/tree.h"

namespace tenfold::analyse {
namespace {

/// Each name, with its value as JSON. Unlike values, texts are equal where both are NaN.
using Texts = std::set<std::pair<std::string, std::string>>;

void gather_values(const Node& node, const std::string& path, Texts& texts) {
  using enum Node::Kind;
  const auto below = [&](const std::string& key) { return path.empty() ? key : path + '.' + key; };
  if (node.is_dict()) {
    for (std::size_t i = 0; i < node.items.size(); i += 2)
      gather_values(node.items[i + 1], below(name_of_key(node.items[i])), texts);
  } else if (node.kind == list || node.kind == tuple) {
    for (std::size_t i = 0; i < node.items.size(); ++i)
      gather_values(node.items[i], below(std::to_string(i)), texts);
  } else if (node.kind == state || node.kind == object) {
    gather_values(node.items[node.kind == state ? 0 : 1], path, texts);
  } else if (!node.is_tensor()) {
    texts.emplace(path, to_json(to_value(node)));
  }
}

Texts values_in(const Archive& archive) {
  Texts texts;
  if (const auto& tree = recorded_tree(archive)) gather_values(tree->root, "", texts);
  return texts;
}

Texts metadata_in(const Archive& archive) {
  Texts texts;
  for (const auto& [key, value] : archive.metadata()) texts.emplace(key, to_json(value));
  return texts;
}

std::vector<std::string> names_that_differ(const Texts& a, const Texts& b) {
  std::vector<Texts::value_type> unmatched;
  std::ranges::set_symmetric_difference(a, b, std::back_inserter(unmatched));
  std::vector<std::string> names;
  for (const auto& [name, text] : unmatched) {
    if (names.empty() || names.back() != name) names.push_back(name);
  }
  return names;
}

}  // namespace

std::vector<std::string> different_values(const Archive& a, const Archive& b) {
  return names_that_differ(values_in(a), values_in(b));
}

std::vector<std::string> different_metadata(const Archive& a, const Archive& b) {
  return names_that_differ(metadata_in(a), metadata_in(b));
}

}  // namespace tenfold::analyse
