/// TensorFlow's checkpoints, which a SavedModel keeps its variables in too.
#pragma once

#include "formats/format.h"

namespace tenfold::formats::tensorflow {

/// The file is the checkpoint's index.
bool detect(const InputFile& file);
Archive read(const InputFile& file);
/// The folder is a SavedModel, or has a file `checkpoint` that names its latest one.
bool detect_folder(const stores::Store& folder);
Archive read_folder(const ReadContext& context);

}  // namespace tenfold::formats::tensorflow
