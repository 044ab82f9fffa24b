/// zTensor container version 2: aligned blobs, a CBOR manifest, and a footer that points at it.
#pragma once

#include "codecs/digest.h"
#include "formats/format.h"

namespace tenfold::formats::zt {

bool detect(const InputFile& file);
Archive read(const InputFile& file);
std::optional<Objection> objection_to(std::string_view name, const Tensor& tensor);
FilePlan plan(const Archive& archive, const OutputFile& file);

/// Returns the digest of the tensors' descriptions and data that section 6.4 of the specification
/// defines, as "<algorithm>:<hexadecimal>". It reads all the data, and uses no stored digest.
std::string content_digest(const Archive& archive, codecs::Algorithm algorithm,
                           const Execution& execution);

}  // namespace tenfold::formats::zt
