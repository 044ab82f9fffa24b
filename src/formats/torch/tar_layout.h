#pragma once

#include "formats/format.h"
#include "formats/torch/storage.h"

namespace tenfold::formats::torch {

/// Whether the file is a tar as torch.save wrote them until 2017.
bool has_tar_layout(const InputFile& file);
/// Parses such a file, and locates its storages and tensors.
Document read_tar_layout(const InputFile& file);

}  // namespace tenfold::formats::torch
