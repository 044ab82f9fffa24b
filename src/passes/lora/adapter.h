/// A LoRA adapter, whichever of PEFT, diffusers and kohya's scripts named its tensors.
#pragma once

#include <tenfold/archive.h>

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "model/config.h"
#include "passes/lora/settings.h"

namespace tenfold::passes::lora {

/// The tensors for one of the model's modules.
struct Layer {
  /// As the adapter names the module.
  std::string module;
  /// A, of the rank by the inputs; and B, of the outputs by the rank.
  Tensor down;
  Tensor up;
  /// kohya's scripts store alpha here. PEFT has it in the settings.
  std::optional<Tensor> alpha{};
  /// DoRA's lengths, and B's bias.
  std::optional<Tensor> lengths{};
  std::optional<Tensor> bias{};
  bool is_embedding = false;
  /// How many other layers wrap the same module, each for another of its parameters.
  unsigned depth = 0;
  /// The names of all these tensors.
  std::vector<std::string> keys{};
};

/// A whole tensor that takes the place of the model's.
struct Replacement {
  std::string key;
  /// Without PEFT's wrappers.
  std::string name;
  Tensor tensor;
  /// Whether training gave the module a copy of its own, so that a module tied to it is unchanged.
  bool is_own_copy;
};

struct Adapter {
  /// For messages.
  std::string label;
  double strength;
  /// Its file's checksums are checked with the model's.
  Archive file;
  Settings settings;
  std::vector<Layer> layers{};
  std::vector<Replacement> replacements{};
};

/// Sorts a file's tensors into layers. `config` is its adapter_config.json. Throws for a kind of
/// adapter that is not supported, and for a layer that is incomplete.
Adapter read_adapter(const Archive& file, const std::optional<Config>& config, std::string label,
                     double strength);

}  // namespace tenfold::passes::lora
