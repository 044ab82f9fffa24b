/// Blending models: what `tenfold blend` does, in one call.
#pragma once

#include <tenfold/convert.h>
#include <tenfold/export.h>
#include <tenfold/save.h>

#include <cstdint>
#include <filesystem>
#include <optional>
#include <string_view>
#include <vector>

namespace tenfold {

enum class BlendMethod : std::uint8_t {
  linear,  ///< The weighted mean.
  slerp,   ///< Of two sources: each tensor turns from the first toward the second.
  add,     ///< `base + sum(weight * (source - base))`.
};

/// Takes "linear", "slerp" or "add".
TENFOLD_API BlendMethod parse_blend_method(std::string_view name);

struct BlendOptions {
  BlendMethod method = BlendMethod::linear;
  /// One for each source; by default all are 1. Only for `add` does their sum matter.
  std::vector<double> weights{};
  /// For `add`, and required there.
  std::optional<Source> base_model{};
  /// For the result. The selection and the renames apply to every source, before the blend.
  ConvertOptions convert{};
};

/// Converts the first source as `convert` does, with each floating tensor blended from all the
/// sources. Their names and shapes must agree. Other tensors come from the first, with a warning if
/// they differ.
TENFOLD_API SavePlan blend(std::vector<Source> sources, const std::filesystem::path& target,
                           const BlendOptions& options = {});

}  // namespace tenfold
