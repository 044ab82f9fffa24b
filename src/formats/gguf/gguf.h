/// GGUF: typed metadata, a list of tensors, and their data, each aligned, in the list's order.
#pragma once

#include "formats/format.h"

namespace tenfold::formats::gguf {

bool detect(const InputFile& file);
Archive read(const InputFile& file);
std::optional<Objection> objection_to(std::string_view name, const Tensor& tensor);
FilePlan plan(const Archive& archive, const OutputFile& file);
bool needs_float32(const Attributes& metadata, const Archive::Entry& entry);
void describe_types(Archive& archive);

}  // namespace tenfold::formats::gguf
