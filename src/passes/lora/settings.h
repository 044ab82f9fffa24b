/// The fields of PEFT's `LoraConfig` that a merge depends on.
#pragma once

#include <tenfold/value.h>

#include <cstdint>
#include <map>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "model/config.h"

namespace tenfold::passes::lora {

/// What PEFT puts before the names of the model's modules.
constexpr std::string_view peft_prefix = "base_model.model.";

/// A `module` is named as in the adapter's keys.
class Settings {
 public:
  /// From an adapter_config.json, or else from the metadata that diffusers writes. Throws for an
  /// option that is not supported.
  Settings(const std::optional<Config>& config, const Attributes& metadata);

  /// What the product of a layer's matrices is multiplied by, which is 1 if there are no settings.
  /// `parameter` is the name of the module's weight. Throws if the settings give it another rank.
  double scale(const std::string& module, std::string_view parameter, std::uint64_t rank) const;
  /// Nothing if there are no settings.
  std::optional<bool> uses_dora(const std::string& module) const;
  bool is_fan_in_fan_out() const { return top().flag("fan_in_fan_out", false); }
  /// Whether `modules_to_save` has it.
  bool saves_module(std::string_view module) const;
  /// Whether `target_parameters` has this parameter of the module.
  bool targets(std::string_view module, std::string_view parameter) const;
  /// Whether every layer of the model was adapted, as opposed to chosen ones.
  bool targets_all_layers() const;
  /// Whether the layers were chosen by their numbers.
  bool chooses_layers() const { return top().find("layers_to_transform") != nullptr; }
  /// The end of the name of the class that it was trained in, as in "ForCausalLM"; may be empty.
  std::string model_class() const;
  /// Whether PEFT before 0.19 saved it, which took stacked experts as inputs by outputs.
  bool has_old_experts() const;

 private:
  /// Those of adapter_config.json; empty if there is none.
  Config top() const;
  /// The settings that hold for a module, and its name in its own model. Null if none do.
  std::pair<const Config*, std::string> find(const std::string& module) const;

  /// By the start of their modules' names, such as "unet.". adapter_config.json's hold for all.
  std::map<std::string, Config> by_prefix_;
};

}  // namespace tenfold::passes::lora
