// Qwen2 has biases on its queries, keys and values. Qwen3 has norms on its queries and keys
// instead.
#include "architectures/families/families.h"
#include "architectures/rope.h"

namespace tenfold::architectures {
namespace {

void describe_qwen(Description& model) {
  describe_decoder(model);
  describe_rope(model, read_rope(model, {"linear", "yarn"}));
  model.require("hidden_act", {"silu"});
  warn_of_window(model);
}

/// `is_normalized` is whether llama.cpp makes the weights of the chosen experts add up to 1.
void describe_qwen_experts(Description& model, bool is_normalized) {
  const std::uint32_t hidden = model.size("moe_intermediate_size");
  describe_experts(model, "mlp", hidden, {"gate_proj", "up_proj", "down_proj"});
  model.set("expert_feed_forward_length", hidden);
  if (model.size("num_experts_per_tok") != model.layer_module("ffn_gate_inp").shape[0])
    model.require("norm_topk_prob", {is_normalized});
}

}  // namespace

void describe_qwen2(Description& model) {
  describe_qwen(model);
  if (model.sizes.queries() != model.sizes.width) model.refuse("head_dim", model.sizes.head_size);
  for (const char* target : {"attn_q", "attn_k", "attn_v"})
    model.layer_module(target).bias = Presence::optional;
}

void describe_qwen3(Description& model) {
  describe_qwen(model);
  model.layer_modules.push_back({"self_attn.q_norm", "attn_q_norm", {model.sizes.head_size}});
  model.layer_modules.push_back({"self_attn.k_norm", "attn_k_norm", {model.sizes.head_size}});
}

void describe_qwen2_moe(Description& model) {
  describe_qwen2(model);
  describe_qwen_experts(model, false);
  const std::uint32_t width = model.sizes.width;
  const std::uint32_t shared = model.size("shared_expert_intermediate_size");
  model.set("expert_shared_feed_forward_length", shared);
  model.layer_modules.insert(model.layer_modules.end(),
                             {{"mlp.shared_expert_gate", "ffn_gate_inp_shexp", {1, width}},
                              {"mlp.shared_expert.gate_proj", "ffn_gate_shexp", {shared, width}},
                              {"mlp.shared_expert.up_proj", "ffn_up_shexp", {shared, width}},
                              {"mlp.shared_expert.down_proj", "ffn_down_shexp", {width, shared}}});
  model.head = Presence::always;
}

void describe_qwen3_moe(Description& model) {
  describe_qwen3(model);
  describe_qwen_experts(model, true);
}

}  // namespace tenfold::architectures
