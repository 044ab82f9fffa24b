/// llama.cpp's recipes, such as Q4_K_M, which give each of a model's tensors a type of blocks. The
/// choices are those of llama-quantize.
#pragma once

#include <tenfold/archive.h>

#include <cstdint>
#include <string_view>

#include "passes/tensor_types.h"

namespace tenfold::architectures {

struct Recipe {
  std::string_view name;
  /// What most tensors get.
  BlockId usual;
  /// Its `general.file_type`.
  std::uint32_t file_type;
};

/// The recipe of this name, in any case. Throws if there is none.
const Recipe& recipe_named(std::string_view name);

/// Whether an archive has the keys of a model for llama.cpp: an architecture, and its number of
/// layers.
bool is_gguf_model(const Archive& archive);

/// The types of those tensors that are not to stay as they are.
passes::TargetTypes choose_types(const Archive& model, const Recipe& recipe, bool has_imatrix);

}  // namespace tenfold::architectures
