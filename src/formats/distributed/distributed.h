/// The checkpoints of `tenfold.distributed.Writer`: a folder with an index that says which of the
/// ranks' files holds each piece of each tensor. docs/reference/stored.md describes it.
///
/// It opens as whole tensors, by its folder or by its index. A rank's file is opened when one of
/// its pieces is first wanted, so that no reader pays for the files of all the writers.
#pragma once

#include <string_view>

#include "formats/format.h"

namespace tenfold::formats::distributed {

constexpr std::string_view index_name = "distributed.index.json";

/// Whether the file is such an index, of any version.
bool detect(const InputFile& file);
Archive read(const InputFile& file);

bool detect_folder(const stores::Store& folder);
Archive read_folder(const ReadContext& context);

}  // namespace tenfold::formats::distributed
