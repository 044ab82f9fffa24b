/// What ggml and llama.cpp require of a file, beyond its being valid GGUF.
#pragma once

#include <tenfold/archive.h>
#include <tenfold/save.h>

#include <cstdint>

namespace tenfold::formats::gguf {

/// If the options change the tensors' types, updates `general.file_type` where the metadata has it.
/// If they quantize, also sets `general.quantization_version`.
void describe_new_types(Attributes& metadata, const Archive& archive, const SaveOptions& options);

/// Warns of valid GGUF that ggml will not open, such as long names or more than four axes.
void warn_of_what_ggml_refuses(const Archive& archive, const Attributes& metadata,
                               std::uint64_t alignment, const Execution& execution);

}  // namespace tenfold::formats::gguf
