#include "architectures/names.h"

#include <fmt/format.h>

#include <algorithm>

namespace tenfold::architectures {

void for_each_module(const Description& model, const std::function<void(const Module&)>& visit) {
  for (Module module : model.modules) {
    module.source.insert(0, model.prefix);
    visit(module);
  }
  for (std::uint32_t layer = 0; layer < model.sizes.layers; ++layer) {
    for (Module module : model.layer_modules) {
      module.source =
          fmt::format("{}{}{}.{}", model.prefix, model.layer_prefix, layer, module.source);
      module.target = fmt::format("blk.{}.{}", layer, module.target);
      visit(module);
    }
  }
}

std::string expert_name(const Module& module, std::uint64_t number) {
  std::string name = module.source + ".weight";
  return name.replace(name.find('*'), 1, std::to_string(number));
}

bool is_computed_buffer(std::string_view name) {
  return name.ends_with(".rotary_emb.inv_freq") || name.ends_with(".attn.bias") ||
         name.ends_with(".attn.masked_bias");
}

bool is_of_vision_tower(std::string_view name) {
  if (name.starts_with("model.")) name.remove_prefix(6);
  return name.starts_with("vision_tower.") || name.starts_with("multi_modal_projector.");
}

std::string usual_name(std::string_view name, const Description& model) {
  for (const std::string_view start : {"model.language_model.", "language_model."}) {
    if (name.starts_with(start)) name.remove_prefix(start.size());
  }
  std::string usual = name == head_name || name.starts_with(model.prefix)
                          ? std::string(name)
                          : model.prefix + std::string(name);
  // transformers 5 calls Mixtral's module "mlp" in memory.
  const auto is_mixtral = [](const Module& module) {
    return module.source == "block_sparse_moe.gate";
  };
  if (const std::size_t at = usual.find(".mlp.");
      at != std::string::npos && std::ranges::any_of(model.layer_modules, is_mixtral))
    usual.replace(at + 1, 3, "block_sparse_moe");
  return usual;
}

}  // namespace tenfold::architectures
