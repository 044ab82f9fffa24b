#pragma once

#include <array>
#include <optional>
#include <string>
#include <string_view>

#include "layouts/schemes/scheme.h"

namespace tenfold::schemes {

/// The files beside config.json in which older tools describe the quantization.
constexpr std::array<const char*, 3> side_files{"hf_quant_config.json", "quantize_config.json",
                                                "quant_config.json"};
/// The key under which ComfyUI describes it in a file's metadata.
constexpr std::string_view comfy_key = "_quantization_metadata";

struct Recognised {
  /// The scheme's name, or else the config's `quant_method`.
  std::string name;
  /// Null for a method that Tenfold does not know.
  const Scheme* scheme;
  Config config;
};

/// Tells the scheme by the archive's markers, or by the config in its folder. Names alone decide
/// only for bitsandbytes and FP8, since the others share theirs. Nothing if there is no sign of
/// any.
std::optional<Recognised> recognise(const Archive& archive);

/// The name of the weight that a tensor belongs to in this scheme, if its own name says so.
std::optional<std::string> weight_of(const Scheme& scheme, std::string_view name);

}  // namespace tenfold::schemes
