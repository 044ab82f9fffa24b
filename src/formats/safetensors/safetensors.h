/// safetensors: a header length, a JSON header, and tensors that tile the rest of the file.
#pragma once

#include "formats/format.h"

namespace tenfold::formats::safetensors {

bool detect(const InputFile& file);
Archive read(const InputFile& file);
std::optional<Objection> objection_to(std::string_view name, const Tensor& tensor);
FilePlan plan(const Archive& archive, const OutputFile& file);

}  // namespace tenfold::formats::safetensors
