/// Folders of safetensors files with one rank's slices each, as torch's HuggingFaceStorageWriter
/// leaves them.
#pragma once

#include "formats/format.h"

namespace tenfold::formats::dcp {

bool has_slice_files(const stores::Store& folder);
Archive read_slice_files(const ReadContext& context);

}  // namespace tenfold::formats::dcp
