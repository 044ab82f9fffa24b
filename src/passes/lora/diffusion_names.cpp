// The original UNet numbers its layers straight through, and a layer's modules within it. diffusers
// groups the layers into blocks, each of which ends with a change of resolution.
#include "passes/lora/diffusion_names.h"

#include <fmt/format.h>

#include <array>
#include <charconv>
#include <optional>
#include <span>

namespace tenfold::passes::lora {
namespace {

using Spellings = std::pair<std::string_view, std::string_view>;

constexpr auto outer_modules = std::to_array<Spellings>({
    {"input_blocks_0_0_", "conv_in_"},
    {"time_embed_0_", "time_embedding_linear_1_"},
    {"time_embed_2_", "time_embedding_linear_2_"},
    {"label_emb_0_0_", "add_embedding_linear_1_"},
    {"label_emb_0_2_", "add_embedding_linear_2_"},
    {"out_2_", "conv_out_"},
    {"middle_block_1_", "mid_block_attentions_0_"},
});
constexpr auto resnet_modules = std::to_array<Spellings>({
    {"in_layers_2_", "conv1_"},
    {"out_layers_3_", "conv2_"},
    {"emb_layers_1_", "time_emb_proj_"},
    {"skip_connection_", "conv_shortcut_"},
});
constexpr auto open_clip_modules = std::to_array<Spellings>({
    {"attn_out_proj_", "self_attn_out_proj_"},
    {"mlp_c_fc_", "mlp_fc1_"},
    {"mlp_c_proj_", "mlp_fc2_"},
});

bool cut_start(std::string_view& name, std::string_view start) {
  if (!name.starts_with(start)) return false;
  name.remove_prefix(start.size());
  return true;
}

/// Takes `start`, a number and an underscore off the name, if they are there.
std::optional<std::uint64_t> cut_number(std::string_view& name, std::string_view start = "") {
  std::string_view rest = name;
  if (!cut_start(rest, start)) return std::nullopt;
  std::uint32_t number = 0;
  const auto [end, error] = std::from_chars(rest.data(), rest.data() + rest.size(), number);
  rest.remove_prefix(static_cast<std::size_t>(end - rest.data()));
  if (error != std::errc() || !cut_start(rest, "_")) return std::nullopt;
  name = rest;
  return number;
}

std::optional<std::string> respelled(std::string_view name, std::span<const Spellings> table) {
  for (const auto& [original, other] : table) {
    if (cut_start(name, original)) return fmt::format("{}{}", other, name);
  }
  return std::nullopt;
}

std::string resnet(std::string_view block, std::uint64_t layer, std::string_view rest) {
  return fmt::format("{}_resnets_{}_{}", block, layer,
                     respelled(rest, resnet_modules).value_or(std::string(rest)));
}

}  // namespace

std::string unet_name_in_diffusers(std::string_view name, std::uint64_t layers) {
  if (auto outer = respelled(name, outer_modules)) return *std::move(outer);
  std::string_view rest = name;
  if (const auto module = cut_number(rest, "middle_block_"))
    return resnet("mid_block", *module / 2, rest);
  const auto down = cut_number(rest, "input_blocks_");
  const auto up = down ? std::nullopt : cut_number(rest, "output_blocks_");
  const auto module = cut_number(rest);
  if (!module || (down.value_or(0) == 0 && !up)) return std::string(name);

  const std::uint64_t position = up ? *up : down.value_or(1) - 1;
  const std::string block =
      fmt::format("{}_blocks_{}", up ? "up" : "down", position / (layers + 1));
  if (cut_start(rest, up ? "conv_" : "op_"))
    return fmt::format("{}_{}samplers_0_conv_{}", block, up ? "up" : "down", rest);
  if (*module == 0) return resnet(block, position % (layers + 1), rest);
  return fmt::format("{}_attentions_{}_{}", block, position % (layers + 1), rest);
}

std::vector<std::string> open_clip_names_in_transformers(std::string_view name) {
  const auto layer = cut_number(name, "resblocks_");
  if (!layer) return {};
  const std::string start = fmt::format("encoder_layers_{}_", *layer);
  if (name == "attn_in_proj_weight")
    return {start + "self_attn_q_proj_weight", start + "self_attn_k_proj_weight",
            start + "self_attn_v_proj_weight"};
  const auto rest = respelled(name, open_clip_modules);
  return rest ? std::vector{start + *rest} : std::vector<std::string>();
}

}  // namespace tenfold::passes::lora
