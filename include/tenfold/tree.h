/// The dicts, lists and scalars that a checkpoint's tensors sit among.
///
/// A file holds the tree as text under the metadata key "tenfold.tree/1". Opening moves it out of
/// the metadata, and saving writes it back. If a program sets that key itself, the key wins.
#pragma once

#include <tenfold/archive.h>
#include <tenfold/execution.h>
#include <tenfold/export.h>
#include <tenfold/value.h>

namespace tenfold {

/// The tree in the form that the manual gives, as in ["dict", "epoch", 3, "w", ["tensor", "w"]]. It
/// has each of the archive's tensors and no other. For an archive without a tree, it is one dict of
/// them. Objects that cannot be restored are named in a warning.
TENFOLD_API Value tree_of(const Archive& archive, const Execution& execution = {});

/// Takes a tree in that form. Bytes, NaN and infinities may stand as themselves. Null removes the
/// tree.
TENFOLD_API void set_tree(Archive& archive, const Value& tree);

/// Each tensor that is tied to an earlier one, by its storage or by its file's record, with that
/// one's name. No data is read.
TENFOLD_API Attributes ties_of(const Archive& archive);

/// The metadata with the tree among it, as a file holds them.
TENFOLD_API Attributes metadata_with_tree(const Archive& archive);

}  // namespace tenfold
