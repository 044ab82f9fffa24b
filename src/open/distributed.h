/// The checkpoints of `tenfold.distributed.Writer`: an index that says which of the ranks' files
/// holds each piece of each tensor. docs/formats.md describes it.
#pragma once

#include <tenfold/archive.h>
#include <tenfold/value.h>

#include <string_view>

#include "formats/format.h"

namespace tenfold::opening {

constexpr std::string_view distributed_index_name = "distributed.index.json";

/// Whether a JSON object is such an index, of any version.
bool is_distributed_index(const Value& root);

/// Its tensors, whole. A rank's file is opened when one of its pieces is first wanted, so that no
/// reader pays for the files of all the writers.
Archive read_distributed(const formats::InputFile& file, const Value& root);

}  // namespace tenfold::opening
