/// Models in several files of any format, which an index in JSON lists.
#pragma once

#include "formats/format.h"
#include "formats/index_json.h"

namespace tenfold::formats::sets {

bool detect(const InputFile& file);
Archive read(const InputFile& file);

/// Reads the files that `index` lists, from the context's folder. `index_name` is for messages.
Archive read_listed(const ReadContext& context, IndexJson index, const std::string& index_name);

}  // namespace tenfold::formats::sets
