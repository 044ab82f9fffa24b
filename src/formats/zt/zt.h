/// zTensor container version 2: aligned blobs, a CBOR manifest, and a footer that points at it.
#pragma once

#include "formats/format.h"

namespace tenfold::formats::zt {

bool detect(const InputFile& file);
Archive read(const InputFile& file);
std::optional<Objection> object(std::string_view name, const Tensor& tensor);
FilePlan plan(const Archive& archive, const SaveOptions& options);

}  // namespace tenfold::formats::zt
