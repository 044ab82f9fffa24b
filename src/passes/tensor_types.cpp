#include "passes/tensor_types.h"

#include <algorithm>

#include "core/dtype.h"
#include "core/fail.h"
#include "core/text.h"
#include "layouts/ggml.h"
#include "passes/select.h"

namespace tenfold {
namespace passes {
namespace {

TargetType type_named(const std::string& name) {
  if (lowercase(name) == "keep") return {};
  if (std::ranges::count(block_types, lowercase(name), &BlockType::name) != 0)
    return {.blocks = &quantizer_for(name)};
  return {.dtype = parse_dtype(name)};
}

}  // namespace

TargetTypes match_types(const Archive& archive, std::span<const TensorType> rules) {
  TargetTypes types;
  for (const auto& [pattern, name] : rules) {
    const TargetType type = type_named(name);
    for (const auto& entry : archive) {
      if (matches(pattern, entry.name, archive)) types.try_emplace(entry.name, type);
    }
  }
  return types;
}

void require_type_matches(std::span<const Archive> archives, std::span<const TensorType> rules) {
  for (const TensorType& rule : rules) require_matches(archives, {rule.pattern}, {});
}

}  // namespace passes

TensorType parse_tensor_type(std::string_view rule) {
  const std::size_t equals = rule.rfind('=');
  if (equals == std::string_view::npos || equals == 0)
    fail(ErrorKind::invalid_argument, "a tensor's type is given as GLOB=TYPE, not {}", quote(rule));
  return {std::string(rule.substr(0, equals)), std::string(rule.substr(equals + 1))};
}

}  // namespace tenfold
