/// The .pt2 archives that torch.export.save writes.
#pragma once

#include "formats/format.h"

namespace tenfold::formats::torch {

bool is_exported_program(const InputFile& file);
/// Returns the program's `state_dict`. If the archive has several programs, each one's names start
/// with its own.
Archive read_exported_program(const InputFile& file);

}  // namespace tenfold::formats::torch
