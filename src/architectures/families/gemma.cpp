// Gemma's norms multiply by 1 plus their weight, and llama.cpp's by the weight alone. From Gemma 2
// on, there are norms after attention and after the MLP too, and most layers attend within a
// window.
#include "architectures/families/families.h"
#include "architectures/rope.h"

namespace tenfold::architectures {
namespace {

constexpr double usual_base = 10000;

void describe_any_gemma(Description& model) {
  describe_decoder(model);
  model.require("hidden_activation", {"gelu_pytorch_tanh", "gelu"});
  for (auto* modules : {&model.modules, &model.layer_modules}) {
    for (Module& module : *modules)
      module.edit = module.shape.size() == 1 ? Edit::add_one : Edit::none;
  }
  model.tokenizer.never_has_space_prefix = true;
}

/// Before Gemma 3, the head is always the embedding, and a file needs a rope base only if it is
/// unusual.
void describe_early_gemma(Description& model) {
  describe_any_gemma(model);
  model.head = Presence::never;
  if (const Rope rope = read_rope(model, {}); rope.base != usual_base) describe_rope(model, rope);
}

/// `largest_layers` is the number of layers by which llama.cpp knows the one size that scales its
/// queries by the width.
void describe_later_layers(Description& model, std::uint32_t largest_layers) {
  const Sizes& n = model.sizes;
  model.require("query_pre_attn_scalar",
                {n.layers == largest_layers ? n.width / n.heads : n.head_size});
  model.layer_module("ffn_norm").source = "pre_feedforward_layernorm";
  model.layer_modules.push_back(
      {"post_attention_layernorm", "post_attention_norm", {n.width}, Edit::add_one});
  model.layer_modules.push_back(
      {"post_feedforward_layernorm", "post_ffw_norm", {n.width}, Edit::add_one});
}

/// Whether every `period`-th layer has full attention, and only those.
bool has_period(const Description& model, std::int64_t period, std::int64_t usual) {
  const Value* types = model.config.find("layer_types");
  if (types == nullptr) return model.config.integer("sliding_window_pattern", usual) == period;
  std::int64_t number = 0;
  for (const Value& type : model.config.list("layer_types")) {
    if (type != Value(++number % period == 0 ? "full_attention" : "sliding_attention"))
      return false;
  }
  return true;
}

void describe_window(Description& model, std::int64_t period) {
  if (!has_period(model, period, period)) {
    model.require("layer_types", {});
    model.require("sliding_window_pattern", {});
  }
  model.set("attention.sliding_window", model.size("sliding_window"));
}

}  // namespace

void describe_gemma(Description& model) {
  describe_early_gemma(model);
  model.require("hidden_act", {"gelu_pytorch_tanh", "gelu"});
  model.tokenizer.turn_end = "<end_of_turn>";
}

void describe_gemma2(Description& model) {
  describe_early_gemma(model);
  describe_later_layers(model, 46);
  describe_window(model, 2);
  for (const char* key : {"attn_logit_softcapping", "final_logit_softcapping"}) {
    if (model.config.find(key) == nullptr) model.refuse(key, Value());
    model.set(key, static_cast<float>(model.config.number(key, 0)));
  }
}

void describe_gemma3(Description& model) {
  describe_any_gemma(model);
  describe_later_layers(model, 62);
  if (!has_period(model, 1, 6)) describe_window(model, 6);
  model.layer_modules.push_back(
      {"self_attn.q_norm", "attn_q_norm", {model.sizes.head_size}, Edit::add_one});
  model.layer_modules.push_back(
      {"self_attn.k_norm", "attn_k_norm", {model.sizes.head_size}, Edit::add_one});

  describe_rope(model, read_rope(model, {"linear", "yarn"}));
  const Description local{model.config.section("rope_parameters").section("sliding_attention"),
                          model.architecture};
  local.require("rope_type", {"default"});
  model.set("rope.freq_base_swa",
            static_cast<float>(local.config.number(
                "rope_theta", model.config.number("rope_local_base_freq", usual_base))));
  model.require("attn_logit_softcapping", {});
  if (const double cap = model.config.number("final_logit_softcapping", 0); cap != 0)
    model.set("final_logit_softcapping", static_cast<float>(cap));
}

}  // namespace tenfold::architectures
