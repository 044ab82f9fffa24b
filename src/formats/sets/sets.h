/// A model in shards under an index.json. Each shard is an ordinary file of any format.
#pragma once

#include "formats/format.h"

namespace tenfold::formats::sets {

bool detect(const InputFile& file);
Archive read(const InputFile& file);

}  // namespace tenfold::formats::sets
