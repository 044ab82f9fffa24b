/// A model folder as Hugging Face's libraries save it: which of its files are the weights of which
/// component, which belong with them, and which are left from training or from other exports.
#pragma once

#include <tenfold/archive.h>

#include <array>
#include <string>
#include <string_view>
#include <vector>

#include "model/config.h"
#include "open/model_folder.h"

namespace tenfold::opening {

/// The files that make a folder a model, in the order that loaders look for them.
constexpr std::array<const char*, 4> model_markers{"model_index.json", "modules.json",
                                                   "adapter_config.json", "config.json"};

bool is_model_folder(const stores::Store& folder);

/// One set of weights, such as a pipeline's UNet.
struct Component {
  /// Empty for the top, and otherwise as in "unet/".
  std::string folder;
  /// From the top.
  ModelFiles files;
  bool is_adapter = false;

  std::string config_name() const {
    return folder + (is_adapter ? "adapter_config.json" : "config.json");
  }
};

struct Repository {
  std::vector<Component> components;
  /// Configs, tokenizers, code, cards and all else that a copy of the model should have.
  std::vector<std::string> companions;
  /// Other copies of the weights, stale indexes, and a trainer's state.
  std::vector<std::string> left_out;
};

Repository survey(const stores::Store& folder);

/// Whether a file is named as libraries name weights, so that it is damaged if it does not open.
bool has_weights_name(const std::filesystem::path& file);

/// The weights and biases that have no values, as after saving from ZeRO-3 without gathering them.
std::vector<std::string> empty_weights(const Archive& archive);
constexpr std::string_view empty_weight_advice =
    "it was saved without its values, as DeepSpeed's ZeRO-3 does unless "
    "stage3_gather_16bit_weights_on_model_save is set; the values are in the run's ZeRO shards";

}  // namespace tenfold::opening
