/// Carton version 1: a zip or a folder with a manifest, and a file for each tensor.
#pragma once

#include "formats/format.h"

namespace tenfold::formats::carton {

bool detect(const InputFile& file);
Archive read(const InputFile& file);
std::optional<Objection> objection_to(std::string_view name, const Tensor& tensor);
FilePlan plan(const Archive& archive, const OutputFile& file);

}  // namespace tenfold::formats::carton
