/// What flax.serialization writes: a nested dict in MessagePack.
#pragma once

#include "formats/format.h"

namespace tenfold::formats::flax {

bool detect(const InputFile& file);
Archive read(const InputFile& file);

}  // namespace tenfold::formats::flax
