#pragma once

#include <tenfold/archive.h>
#include <tenfold/convert.h>

#include <span>

namespace tenfold::passes {

/// Sets and removes keys, in order. Without `guesses_types`, a new key's value is text.
Archive edit_metadata(Archive archive, std::span<const MetadataEdit> edits, bool guesses_types);

/// Where an edit removes one of Tenfold's own keys, drops what that key stood for in the file: the
/// checksums, the tree or the ties.
Archive drop_removed_records(Archive archive, std::span<const MetadataEdit> edits);

}  // namespace tenfold::passes
