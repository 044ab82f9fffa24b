#include "passes/loaded_names.h"

#include <array>
#include <string_view>
#include <utility>

namespace tenfold::passes {

std::string name_in_memory(std::string name) {
  constexpr auto renamed = std::to_array<std::pair<std::string_view, std::string_view>>({
      {".block_sparse_moe.", ".mlp."},
      {".vision_tower.vision_model.", ".vision_tower."},
      {".embed_out.", ".lm_head."},
      {".LayerNorm.gamma.", ".LayerNorm.weight."},
      {".LayerNorm.beta.", ".LayerNorm.bias."},
      // ViT and its relatives.
      {".encoder.layer.", ".layers."},
      {".attention.attention.query.", ".attention.q_proj."},
      {".attention.attention.key.", ".attention.k_proj."},
      {".attention.attention.value.", ".attention.v_proj."},
      {".attention.output.dense.", ".attention.o_proj."},
      {".intermediate.dense.", ".mlp.fc1."},
      {".output.dense.", ".mlp.fc2."},
      // A masked language model's bias is also its decoder's.
      {".predictions.bias.", ".predictions.decoder.bias."},
      {".lm_head.bias.", ".lm_head.decoder.bias."},
  });
  name = '.' + name + '.';
  for (const auto& [stored, loaded] : renamed) {
    if (const std::size_t at = name.find(stored); at != std::string::npos)
      name.replace(at, stored.size(), loaded);
  }
  return name.substr(1, name.size() - 2);
}

}  // namespace tenfold::passes
