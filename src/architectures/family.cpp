#include "architectures/family.h"

#include <algorithm>

#include "core/fail.h"
#include "core/text.h"

namespace tenfold::architectures {

std::uint32_t Description::size(std::string_view key) const {
  const std::int64_t number = config.integer(key, 0);
  if (number < 1 || number > std::int64_t{1} << 31)
    throw make_error(ErrorKind::invalid_file, "its {} is missing or out of range", quote(key))
        .in_file(config.file());
  return static_cast<std::uint32_t>(number);
}

void Description::set(std::string_view key, Value value) {
  keys.set(fmt::format("{}.{}", architecture, key), std::move(value));
}

void Description::add_computed(std::string name, std::vector<float> values) {
  Shape shape{values.size()};
  computed.push_back(
      {std::move(name),
       Tensor(std::move(shape),
              Part{.dtype = DType::float32, .source = make_source(Buffer(std::move(values)))})});
}

Module& Description::layer_module(std::string_view target) {
  return *std::ranges::find(layer_modules, target, &Module::target);
}

void Description::refuse(std::string_view key, const Value& value) const {
  throw make_error(ErrorKind::unsupported, "llama.cpp cannot run a {} model whose {} is {}",
                   architecture, key, to_json(value).substr(0, 200))
      .in_file(config.file());
}

void Description::require(std::string_view key, const std::vector<Value>& allowed) const {
  const Value* value = config.find(key);
  const auto is_number = [](const Value& each) {
    return each.kind() == Value::Kind::integer || each.kind() == Value::Kind::floating;
  };
  const auto is_it = [&](const Value& each) {
    return is_number(each) && is_number(*value) ? each.as_double() == value->as_double()
                                                : each == *value;
  };
  if (value != nullptr && std::ranges::none_of(allowed, is_it)) refuse(key, *value);
}

void describe_decoder(Description& model) {
  Sizes& n = model.sizes;
  n.layers = model.size("num_hidden_layers");
  n.context = model.size("max_position_embeddings");
  n.vocabulary = model.size("vocab_size");
  n.width = model.size("hidden_size");
  n.hidden = model.size("intermediate_size");
  n.heads = model.size("num_attention_heads");
  const auto has = [&](const char* key) { return model.config.find(key) != nullptr; };
  n.kv_heads = has("num_key_value_heads") ? model.size("num_key_value_heads") : n.heads;
  n.head_size = has("head_dim") ? model.size("head_dim") : n.width / n.heads;
  if (n.head_size == 0 || n.head_size % 2 != 0) model.refuse("head_dim", n.head_size);
  model.require("is_causal", {true});
  model.require("use_bidirectional_attention", {false});

  model.set("block_count", n.layers);
  model.set("context_length", n.context);
  model.set("embedding_length", n.width);
  model.set("feed_forward_length", n.hidden);
  model.set("attention.head_count", n.heads);
  model.set("attention.head_count_kv", n.kv_heads);
  model.set("attention.layer_norm_rms_epsilon",
            static_cast<float>(model.config.number("rms_norm_eps", 1e-6)));
  if (has("head_dim")) describe_head_size(model);

  model.modules = {{"embed_tokens", "token_embd", {n.vocabulary, n.width}},
                   {"norm", "output_norm", {n.width}}};
  model.layer_modules = {{"input_layernorm", "attn_norm", {n.width}},
                         {"self_attn.q_proj", "attn_q", {n.queries(), n.width}},
                         {"self_attn.k_proj", "attn_k", {n.keys(), n.width}},
                         {"self_attn.v_proj", "attn_v", {n.keys(), n.width}},
                         {"self_attn.o_proj", "attn_output", {n.width, n.queries()}},
                         {"post_attention_layernorm", "ffn_norm", {n.width}},
                         {"mlp.gate_proj", "ffn_gate", {n.hidden, n.width}},
                         {"mlp.up_proj", "ffn_up", {n.hidden, n.width}},
                         {"mlp.down_proj", "ffn_down", {n.width, n.hidden}}};
}

void describe_head_size(Description& model) {
  model.set("attention.key_length", model.sizes.head_size);
  model.set("attention.value_length", model.sizes.head_size);
}

void describe_experts(Description& model, const std::string& module, std::uint32_t hidden,
                      const std::array<const char*, 3>& names) {
  const std::uint32_t count = model.size(
      model.config.find("num_local_experts") != nullptr ? "num_local_experts" : "num_experts");
  model.set("expert_count", count);
  model.set("expert_used_count", model.size("num_experts_per_tok"));

  const std::uint32_t width = model.sizes.width;
  const std::string each = module + ".experts.*.";
  std::erase_if(model.layer_modules,
                [](const Module& dense) { return dense.source.starts_with("mlp."); });
  model.layer_modules.insert(
      model.layer_modules.end(),
      {{module + ".gate", "ffn_gate_inp", {count, width}},
       {each + names[0], "ffn_gate_exps", {count, hidden, width}, Edit::stack_experts},
       {each + names[1], "ffn_up_exps", {count, hidden, width}, Edit::stack_experts},
       {each + names[2], "ffn_down_exps", {count, width, hidden}, Edit::stack_experts}});
}

void warn_of_window(Description& model) {
  const std::int64_t window = model.config.integer("sliding_window", 0);
  if (window > 0 && window < model.sizes.context && model.config.flag("use_sliding_window", true))
    model.warnings.push_back(fmt::format(
        "llama.cpp ignores the sliding window of a {} model, so results differ past {} tokens",
        model.architecture, window));
}

}  // namespace tenfold::architectures
