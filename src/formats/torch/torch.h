/// What torch.save, torch.jit.save and torch.export.save write, and plain pickles of tensors.
#pragma once

#include "formats/format.h"

namespace tenfold::formats::torch {

bool detect(const InputFile& file);
Archive read(const InputFile& file);
bool is_own_zip(const codecs::zip::Reader& zip);
std::optional<Objection> objection_to(std::string_view name, const Tensor& tensor);
FilePlan plan(const Archive& archive, const OutputFile& file);

}  // namespace tenfold::formats::torch
