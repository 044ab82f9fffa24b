// GPT-2's layers are Conv1D modules, which store their weights transposed.
#include "architectures/families/families.h"

namespace tenfold::architectures {

void describe_gpt2(Description& model) {
  Sizes& n = model.sizes;
  n.layers = model.size("n_layer");
  n.context = model.size("n_positions");
  n.vocabulary = model.size("vocab_size");
  n.width = model.size("n_embd");
  n.hidden = model.config.find("n_inner") != nullptr ? model.size("n_inner") : 4 * n.width;
  model.require("activation_function", {"gelu_new", "gelu_pytorch_tanh"});
  model.require("scale_attn_weights", {true});
  model.require("scale_attn_by_inverse_layer_idx", {false});

  model.set("block_count", n.layers);
  model.set("context_length", n.context);
  model.set("embedding_length", n.width);
  model.set("feed_forward_length", n.hidden);
  model.set("attention.head_count", model.size("n_head"));
  model.set("attention.layer_norm_epsilon",
            static_cast<float>(model.config.number("layer_norm_epsilon", 1e-5)));

  constexpr Presence bias = Presence::always;
  model.prefix = "transformer.";
  model.layer_prefix = "h.";
  model.modules = {{"wte", "token_embd", {n.vocabulary, n.width}},
                   {"wpe", "position_embd", {n.context, n.width}},
                   {"ln_f", "output_norm", {n.width}, Edit::none, bias}};
  model.layer_modules = {
      {"ln_1", "attn_norm", {n.width}, Edit::none, bias},
      {"attn.c_attn", "attn_qkv", {3 * std::uint64_t{n.width}, n.width}, Edit::transpose, bias},
      {"attn.c_proj", "attn_output", {n.width, n.width}, Edit::transpose, bias},
      {"ln_2", "ffn_norm", {n.width}, Edit::none, bias},
      {"mlp.c_fc", "ffn_up", {n.hidden, n.width}, Edit::transpose, bias},
      {"mlp.c_proj", "ffn_down", {n.width, n.hidden}, Edit::transpose, bias}};
}

}  // namespace tenfold::architectures
