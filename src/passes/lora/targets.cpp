#include "passes/lora/targets.h"

#include <algorithm>
#include <array>

#include "core/fail.h"
#include "core/text.h"
#include "passes/loaded_names.h"
#include "passes/lora/diffusion_names.h"
#include "passes/lora/settings.h"
#include "passes/wrappers.h"

namespace tenfold::passes::lora {
namespace {

struct Prefix {
  std::string_view text;
  std::string_view encoder{};
};

/// The first that fits is taken.
constexpr auto prefixes = std::to_array<Prefix>({
    {"base_model_"},
    {"model_"},
    {"language_model_"},
    {"text_model_"},
    {"transformer_"},
    {"unet_"},
    {"diffusion_model_"},
    {"lora_unet_"},
    {"lora_transformer_"},
    {"text_encoder_2_", "2"},
    {"text_encoder_3_", "3"},
    {"text_encoder_", "1"},
    {"lora_te_", "1"},
    {"lora_te1_", "1"},
    {"lora_te2_", "2"},
    {"lora_te3_", "3"},
    {"cond_stage_model_", "1"},
    {"conditioner_embedders_0_", "1"},
    {"conditioner_embedders_1_", "2"},
    {"text_encoders_clip_l_", "1"},
    {"text_encoders_clip_g_", "2"},
    {"text_encoders_t5xxl_", "3"},
});

std::string flattened(std::string name) {
  std::ranges::replace_if(
      name, [](char each) { return each == '.' || each == '/' || each == '-'; }, '_');
  return name;
}

}  // namespace

Targets::Targets(std::span<const Model> models) : models_(models) {
  for (const Model& model : models) {
    const std::string type = flattened(model.config.text("model_type"));
    if (type.empty()) continue;
    // As "xlm-roberta" has "roberta", and "deberta-v2" has "deberta".
    own_prefixes_.insert(own_prefixes_.end(), {type + '_', type.substr(type.rfind('_') + 1) + '_',
                                               type.substr(0, type.find('_')) + '_'});
  }
  for (std::size_t i = 0; i < models.size(); ++i) {
    for (const auto& entry : models[i].weights) {
      const Key key = key_of(models[i].folder + without_wrappers(entry.name));
      encoders_.insert(key.encoder);
      by_key_[key].push_back({i, entry.name});
      const Key loaded = key_of(models[i].folder + name_in_memory(without_wrappers(entry.name)));
      if (loaded != key) by_other_spelling_[loaded].push_back({i, entry.name});
    }
  }
  // The first block ends where the resolution first changes.
  for (std::uint64_t layers = 4; layers >= 1; --layers) {
    const auto has = [&](const std::string& path) { return by_key_.contains({"", path}); };
    if (has(fmt::format("input_blocks_{}_0_op_weight", layers + 1)) ||
        (has("conv_in_weight") &&
         !has(fmt::format("down_blocks_0_resnets_{}_conv1_weight", layers))))
      unet_layers_ = layers;
  }
  for (const auto& [key, targets] : by_key_) {
    for (const Target& target : targets) add_other_spellings(key, target);
  }
}

void Targets::add_other_spellings(const Key& key, const Target& target) {
  by_other_spelling_[{key.encoder, unet_name_in_diffusers(key.path, unet_layers_)}].push_back(
      target);
  const std::vector<std::string> parts = open_clip_names_in_transformers(key.path);
  for (std::size_t i = 0; i < parts.size(); ++i)
    by_other_spelling_[{key.encoder, parts[i]}].push_back(
        {target.model, target.name, i, parts.size()});
}

Targets::Key Targets::key_of(const std::string& name) const {
  const std::string flat = flattened(name);
  std::string_view rest = flat;
  Key key;
  for (;;) {
    const auto* prefix = std::ranges::find_if(
        prefixes, [&](const Prefix& each) { return rest.starts_with(each.text); });
    const auto own = std::ranges::find_if(
        own_prefixes_, [&](const std::string& each) { return rest.starts_with(each); });
    if (prefix == prefixes.end() && own == own_prefixes_.end()) break;
    rest.remove_prefix(prefix != prefixes.end() ? prefix->text.size() : own->size());
    if (prefix != prefixes.end() && key.encoder.empty()) key.encoder = prefix->encoder;
  }
  key.path = rest;
  return key;
}

std::optional<Target> Targets::find(const std::string& name) const {
  std::string bare = without_wrappers(name);
  if (bare.starts_with(peft_prefix)) bare.erase(0, peft_prefix.size());
  if (!models_.empty() && models_[0].folder.empty() && models_[0].weights.contains(bare))
    return Target{0, bare};

  Key key = key_of(bare);
  // The model may be that text encoder alone.
  if (!encoders_.contains(key.encoder)) key.encoder.clear();
  auto found = by_key_.find(key);
  if (found == by_key_.end()) {
    found = by_other_spelling_.find({key.encoder, unet_name_in_diffusers(key.path, unet_layers_)});
    if (found == by_other_spelling_.end())
      found = by_other_spelling_.find({key.encoder, key_of(name_in_memory(bare)).path});
    if (found == by_other_spelling_.end()) return std::nullopt;
  }
  const std::vector<Target>& targets = found->second;
  if (targets.size() == 1) return targets[0];
  std::vector<std::string> names;
  names.reserve(targets.size());
  for (const Target& target : targets) names.push_back(models_[target.model].folder + target.name);
  fail(ErrorKind::invalid_argument, "{} could be any of the model's {}", quote(name),
       quote_some(names));
}

}  // namespace tenfold::passes::lora
