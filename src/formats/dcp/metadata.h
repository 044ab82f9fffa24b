/// Checkpoints with a pickle that describes every tensor and says where its slices are. Ranks that
/// save without talking to each other write one such pickle each.
#pragma once

#include "formats/format.h"

namespace tenfold::formats::dcp {

constexpr std::string_view metadata_name = ".metadata";

bool has_metadata(const stores::Store& folder);
Archive read_by_metadata(const ReadContext& context);

}  // namespace tenfold::formats::dcp
