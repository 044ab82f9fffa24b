/// The tree and the ties as files hold them: JSON text under two metadata keys, which
/// docs/reference/stored.md describes. In an open archive they are typed fields instead.
#pragma once

#include <tenfold/archive.h>
#include <tenfold/value.h>

#include <optional>
#include <string_view>

#include "model/ties.h"
#include "model/tree.h"

namespace tenfold {

constexpr std::string_view tree_key = "tenfold.tree/1";
constexpr std::string_view ties_key = "tenfold.ties/1";

/// Moves both out of the metadata and into the archive's fields. Text that is damaged stays where
/// it is, so the tensors still load.
void decode_records(Archive& archive);

/// The ties that either key records. Damaged text records none.
Ties ties_in(const Attributes& metadata);

/// Whether the archive has a tree, in its field or under the key.
bool has_tree(const Archive& archive);
/// That tree, not yet fitted. The key wins over the field. Throws if its text is damaged.
Tree tree_in(const Archive& archive);
/// That tree, fitted to the archive's tensors; nothing if there is none, or it places none of them.
std::optional<Node> fitted_tree(const Archive& archive);

/// Throws that the tree is damaged, and says how to do without it.
[[noreturn]] void reject_tree(std::string_view fault);

/// Sets the tree's key. Its leaves record the ties.
void encode_tree(Tree tree, const Ties& ties, Attributes& metadata);
/// Sets the ties' key, for a file without a tree, if any of the archive's tensors are tied.
void encode_ties(const Archive& archive, Attributes& metadata);

/// For appending to a file, or joining shards: the text of a key that says both `old_text` and
/// `new_text`. In a tree the new value wins a clash. For any other key, it is just the new text.
Value join_records(std::string_view key, const Value& old_text, const Value& new_text);

}  // namespace tenfold
