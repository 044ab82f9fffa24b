/// The option `tensor_type`, which names types for tensors by pattern.
#pragma once

#include <tenfold/archive.h>
#include <tenfold/convert.h>

#include <map>
#include <optional>
#include <span>
#include <string>

#include "layouts/ggml.h"

namespace tenfold::passes {

/// What one tensor becomes. Blocks outrank the dtype, and with neither it stays as it is.
struct TargetType {
  const BlockType* blocks = nullptr;
  std::optional<DType> dtype{};
  /// For blocks.
  std::optional<Importance> importance{};
};

using TargetTypes = std::map<std::string, TargetType, std::less<>>;

/// The types of the archive's tensors that a rule matches. Throws for a type that is unknown.
TargetTypes match_types(const Archive& archive, std::span<const TensorType> rules);

/// Throws if a rule's pattern matches in none of the archives.
void require_type_matches(std::span<const Archive> archives, std::span<const TensorType> rules);

}  // namespace tenfold::passes
