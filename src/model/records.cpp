#include "model/records.h"

#include <tenfold/tree.h>

#include <algorithm>
#include <map>

#include "codecs/json.h"
#include "core/fail.h"

namespace tenfold {
namespace {

/// Objects and attributes add levels of their own to those that `Limits` allows.
constexpr std::uint64_t deepest_tree = 1024;

Node parse_tree(const Value& text) try {
  return to_node(codecs::parse_json(text.as_string(), deepest_tree));
} catch (const Error& error) {
  reject_tree(error.message());
}

/// Each name, with the first name of its tie.
using TiePairs = std::vector<std::pair<std::string, std::string>>;

TiePairs parse_ties(const Value& text) {
  const Value names = codecs::parse_json(text.as_string(), 1);
  TiePairs pairs;
  for (const auto& [name, first] : names.as_map())
    pairs.emplace_back(name.as_string(), first.as_string());
  return pairs;
}

/// Nothing if the key is absent, or its text is damaged.
template <class Result>
std::optional<Result> try_to_parse(const Attributes& metadata, std::string_view key,
                                   Result (*parse)(const Value&)) try {
  const Value* text = metadata.find(key);
  return text != nullptr ? std::optional(parse(*text)) : std::nullopt;
} catch (const Error&) {
  return std::nullopt;
}

/// Takes the second names out of the tree's leaves.
void take_ties(Node& node, TiePairs& pairs) {
  if (node.is_tensor() && node.items.size() == 2) {
    pairs.emplace_back(node.text(), node.items[1].value.as_string());
    node.items.pop_back();
  }
  for (Node& item : node.items) take_ties(item, pairs);
}

Ties to_ties(const TiePairs& pairs) {
  Ties ties;
  for (const auto& [name, first] : pairs) {
    const std::size_t number = ties.try_emplace(first, ties.size()).first->second;
    ties[name] = number;
  }
  return ties;
}

/// Gives each tied leaf the name of the first of its tie, which `first_names` gathers by number.
void mark_ties(Node& node, const Ties& ties, std::map<std::size_t, std::string>& first_names) {
  if (!node.is_tensor()) {
    for (Node& item : node.items) mark_ties(item, ties, first_names);
  } else if (const auto tie = ties.find(node.text()); tie != ties.end()) {
    const auto [first, is_new] = first_names.try_emplace(tie->second, node.text());
    node.items.resize(1);
    if (!is_new) node.items.push_back({.value = first->second});
  }
}

Value with_marks(Node tree, const Ties& ties) {
  std::map<std::size_t, std::string> first_names;
  if (!ties.empty()) mark_ties(tree, ties, first_names);
  return to_value(tree);
}

std::size_t position_of(std::string_view key, const Attributes& metadata) {
  return static_cast<std::size_t>(std::ranges::find(metadata, key, &Attributes::Entry::first) -
                                  metadata.begin());
}

/// Records more ties. A shard names tensors of other shards too, and merging them restores those.
void record(const TiePairs& pairs, Archive& archive) {
  add_ties(recorded_ties(archive), to_ties(pairs));
}

void adopt(Tree tree, TiePairs& pairs, Archive& archive) {
  take_ties(tree.root, pairs);
  recorded_tree(archive) = std::make_shared<const Tree>(std::move(tree));
  archive.metadata().erase(tree_key);
}

}  // namespace

void decode_records(Archive& archive) {
  auto parsed = try_to_parse(archive.metadata(), ties_key, parse_ties);
  if (parsed) archive.metadata().erase(ties_key);
  TiePairs pairs = std::move(parsed).value_or(TiePairs());
  if (auto root = try_to_parse(archive.metadata(), tree_key, parse_tree))
    adopt({*std::move(root), position_of(tree_key, archive.metadata())}, pairs, archive);
  record(pairs, archive);
}

Ties ties_in(const Attributes& metadata) {
  TiePairs pairs = try_to_parse(metadata, ties_key, parse_ties).value_or(TiePairs());
  if (auto root = try_to_parse(metadata, tree_key, parse_tree)) take_ties(*root, pairs);
  return to_ties(pairs);
}

bool has_tree(const Archive& archive) {
  return recorded_tree(archive) || archive.metadata().find(tree_key) != nullptr;
}

Tree tree_in(const Archive& archive) {
  const Value* text = archive.metadata().find(tree_key);
  if (text == nullptr) return *recorded_tree(archive);
  return {parse_tree(*text), position_of(tree_key, archive.metadata())};
}

std::optional<Node> fitted_tree(const Archive& archive) {
  return has_tree(archive) ? fit_tree(tree_in(archive).root, archive) : std::nullopt;
}

void reject_tree(std::string_view fault) {
  throw make_error(ErrorKind::invalid_file, "the metadata {} is damaged: {}", tree_key, fault)
      .suggest(". Pass {} to drop it", {{"meta", fmt::format("{}=", tree_key)}});
}

void encode_tree(Tree tree, const Ties& ties, Attributes& metadata) {
  std::vector<Attributes::Entry> entries(metadata.begin(), metadata.end());
  entries.emplace(
      entries.begin() + static_cast<std::ptrdiff_t>(std::min(tree.position, entries.size())),
      tree_key, to_json(with_marks(std::move(tree.root), ties)));
  metadata = Attributes(std::move(entries));
}

void encode_ties(const Archive& archive, Attributes& metadata) {
  const Ties ties = all_ties(archive);
  if (ties.empty()) return;
  std::map<std::size_t, std::string_view> first_names;
  Value::Map pairs;
  for (const auto& entry : archive) {
    const auto tie = ties.find(entry.name);
    if (tie == ties.end()) continue;
    const auto [first, is_new] = first_names.try_emplace(tie->second, entry.name);
    if (!is_new) pairs.emplace_back(entry.name, first->second);
  }
  metadata.set(std::string(ties_key), to_json(std::move(pairs)));
}

Value join_records(std::string_view key, const Value& old_text, const Value& new_text) {
  if (key == tree_key) {
    TreeJoiner joiner(parse_tree(old_text));
    joiner.add(parse_tree(new_text),
               [](Node& old, const Node& now, const std::string&) { old = now; });
    return to_json(to_value(joiner.tree()));
  }
  if (key != ties_key) return new_text;
  Value::Map pairs;
  for (const Value& text : {old_text, new_text}) {
    for (const auto& [name, first] :
         try_to_parse({{std::string(key), text}}, key, parse_ties).value_or(TiePairs()))
      pairs.emplace_back(name, first);
  }
  return to_json(std::move(pairs));
}

Value tree_of(const Archive& archive, const Execution& execution) {
  auto tree = fitted_tree(archive);
  if (!tree) return to_value(flat_tree(archive));
  if (const auto classes = classes_in(*tree); !classes.empty())
    warn(execution, "cannot restore " + describe_objects(classes));
  return with_marks(*std::move(tree), recorded_ties(archive));
}

void set_tree(Archive& archive, const Value& tree) try {
  if (tree.kind() == Value::Kind::null) {
    recorded_tree(archive) = nullptr;
    archive.metadata().erase(tree_key);
    return;
  }
  TiePairs pairs;
  adopt({to_node(tree)}, pairs, archive);
  record(pairs, archive);
} catch (const Error& error) {
  fail(ErrorKind::invalid_argument, "this is not a tree: {}", error.message());
}

Attributes metadata_with_tree(const Archive& archive) {
  Attributes metadata = archive.metadata();
  if (recorded_tree(archive) && metadata.find(tree_key) == nullptr)
    encode_tree(*recorded_tree(archive), recorded_ties(archive), metadata);
  return metadata;
}

}  // namespace tenfold
