/// Folders in which each rank called torch.save on its own DTensors or ShardedTensors.
#pragma once

#include "formats/format.h"

namespace tenfold::formats::dcp {

bool has_rank_files(const stores::Store& folder);
Archive read_rank_files(const ReadContext& context);

}  // namespace tenfold::formats::dcp
