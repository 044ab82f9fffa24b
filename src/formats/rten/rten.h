/// RTen versions 1 and 2: a FlatBuffers graph, with constants in it or in a section after it.
#pragma once

#include "formats/format.h"

namespace tenfold::formats::rten {

bool detect(const InputFile& file);
Archive read(const InputFile& file);

}  // namespace tenfold::formats::rten
