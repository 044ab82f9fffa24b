// Llama 1 to 3, Mistral and Mixtral, which are one architecture in llama.cpp.
#include "architectures/families/families.h"
#include "architectures/rope.h"

namespace tenfold::architectures {

void describe_llama(Description& model) {
  describe_decoder(model);
  describe_rope(model, read_rope(model, {"linear", "yarn", "llama3"}));
  model.require("hidden_act", {"silu"});
  model.set("vocab_size", model.sizes.vocabulary);
  model.set("rope.dimension_count", model.sizes.head_size);
  if (model.config.text("model_type") != "mixtral") describe_head_size(model);
  warn_of_window(model);

  for (Module& module : model.layer_modules) {
    if (module.shape.size() == 2) module.bias = Presence::optional;
  }
  model.layer_module("attn_q").edit = Edit::pair_rows;
  model.layer_module("attn_k").edit = Edit::pair_rows;
  model.tokenizer.states_space_prefix = true;
  model.tokenizer.states_bos = model.sizes.vocabulary == 49152;  // As llama.cpp's converter does.
  model.tokenizer.turn_end = "▁<EOT>";                           // Code Llama's.
}

void describe_mixtral(Description& model) {
  describe_llama(model);
  describe_experts(model, "block_sparse_moe", model.sizes.hidden, {"w1", "w3", "w2"});
}

}  // namespace tenfold::architectures
