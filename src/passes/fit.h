/// Fitting an archive to the format that it is written in.
#pragma once

#include <tenfold/archive.h>

#include "formats/format.h"
#include "passes/pass.h"

namespace tenfold::passes {

/// Throws if the format cannot hold some of the tensors, naming them and what would help.
void raise_objections(const Archive& archive, const formats::Format& format);

/// Puts the tree and the ties where the format keeps them: in its own structure, or in the
/// metadata. Reports all else that has no place in it, in words that follow "cannot hold".
/// `is_split` says that the archive will be shards under an index.
Archive fit_to_format(Archive archive, const formats::Format& format, bool is_split,
                      Losses& losses);

}  // namespace tenfold::passes
