/// The lazy edits that lie between a module's values in transformers and in GGUF.
#pragma once

#include <tenfold/tensor.h>

#include <vector>

#include "architectures/family.h"

namespace tenfold::architectures {

enum class Direction : std::uint8_t { to_gguf, from_gguf };

/// Applies or undoes the edit of a dense weight or bias. Experts are left as they are.
Tensor edited(const Tensor& tensor, Edit edit, const Sizes& sizes, Direction direction);

/// Dense tensors of one shape as one, with a new first axis. It is float32 if their types differ.
Tensor stacked(const std::vector<Tensor>& tensors);

}  // namespace tenfold::architectures
