/// What torch's ranks save side by side: torch.distributed.checkpoint's folders, and folders in
/// which each rank has a safetensors or a torch file of its own slices.
#pragma once

#include "formats/format.h"

namespace tenfold::formats::dcp {

/// A checkpoint also opens by its .metadata file.
bool detect(const InputFile& file);
Archive read(const InputFile& file);
bool detect_folder(const stores::Store& folder);
Archive read_folder(const ReadContext& context);

}  // namespace tenfold::formats::dcp
