/// Stable Diffusion's weights have one set of names in single-file checkpoints and another in
/// diffusers, and adapters come in both. Names here have underscores for dots, and no prefix.
#pragma once

#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

namespace tenfold::passes::lora {

/// The name in diffusers of a UNet's weight, given its original name and the number of layers in
/// each block. Any other name is returned as it is.
std::string unet_name_in_diffusers(std::string_view name, std::uint64_t layers);

/// The names in transformers of an OpenCLIP text encoder's weight: three for a fused query, key
/// and value, and none for a weight of anything else.
std::vector<std::string> open_clip_names_in_transformers(std::string_view name);

}  // namespace tenfold::passes::lora
