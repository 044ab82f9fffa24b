/// Models for llama.cpp: from a model folder, from another GGUF, and back to a folder.
#pragma once

#include <tenfold/convert.h>

#include <filesystem>
#include <string_view>

#include "convert/model.h"

namespace tenfold {

/// The id of the format that such models are in.
constexpr std::string_view gguf_format = "gguf";

/// A model folder's weights, config and tokenizer under llama.cpp's names, with the edits applied.
Archive read_as_gguf_model(ModelSource source, const Adapters& adapters,
                           const ConvertOptions& options);

/// Gives a model's tensors the types that the options ask for, by llama.cpp's recipes, and saves
/// it.
SavePlan save_gguf_model(Archive model, const std::filesystem::path& target,
                         const ConvertOptions& options);

/// A GGUF model's tensors under the names of the model that a folder's config describes.
Archive weights_of_gguf_model(Archive model, const stores::Store& folder,
                              const SaveOptions& options);

}  // namespace tenfold
