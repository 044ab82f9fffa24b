// Phi-3 fuses its queries, keys and values into one matrix, and its gate and up projections into
// another. Its long-context models have LongRoPE: one list of divisors for short texts, and one for
// long ones.
#include <cmath>

#include "architectures/families/families.h"
#include "architectures/rope.h"

namespace tenfold::architectures {
namespace {

void describe_long_rope(Description& model, const Config& settings, std::uint32_t rotated,
                        std::uint32_t original) {
  const double scale = static_cast<double>(model.sizes.context) / original;
  const double attention = scale > 1 ? std::sqrt(1 + std::log(scale) / std::log(original)) : 1;
  const double stated = settings.number("attention_factor", attention);
  if (stated == attention) Description{settings, model.architecture}.require("factor", {scale});
  model.set("rope.scaling.attn_factor", static_cast<float>(stated));
  for (const std::string length : {"long", "short"}) {
    std::vector<float> divisors;
    for (const Value& item : settings.list(length + "_factor"))
      divisors.push_back(static_cast<float>(item.as_double()));
    if (divisors.size() != rotated / 2)
      model.refuse("number of " + length + " factors", divisors.size());
    model.add_computed("rope_factors_" + length + ".weight", std::move(divisors));
  }
}

}  // namespace

void describe_phi3(Description& model) {
  describe_decoder(model);
  const Sizes& n = model.sizes;
  if (n.queries() != n.width) model.refuse("head_dim", n.head_size);
  model.require("hidden_act", {"silu"});
  std::erase_if(model.layer_modules, [](const Module& module) {
    return module.target == "attn_k" || module.target == "attn_v" || module.target == "ffn_gate";
  });
  model.layer_module("attn_q") = {
      "self_attn.qkv_proj", "attn_qkv", {n.queries() + 2 * n.keys(), n.width}};
  model.layer_module("ffn_up") = {
      "mlp.gate_up_proj", "ffn_up", {2 * std::uint64_t{n.hidden}, n.width}};

  // Phi-3's config class reads "su" and "yarn" as LongRoPE too.
  const Rope rope = read_rope(model, {"longrope", "su", "yarn"});
  const double share = rope.settings.number("partial_rotary_factor",
                                            model.config.number("partial_rotary_factor", 1));
  if (!(share > 0 && share <= 1)) model.refuse("partial_rotary_factor", share);
  const auto rotated = static_cast<std::uint32_t>(share * n.head_size);
  const std::uint32_t original = model.size("original_max_position_embeddings");
  model.set("rope.dimension_count", rotated);
  model.set("rope.freq_base", static_cast<float>(rope.base));
  model.set("rope.scaling.original_context_length", original);
  if (rope.kind != "default") describe_long_rope(model, rope.settings, rotated, original);

  model.set("attention.sliding_window",
            model.config.integer("sliding_window", 0) != 0 ? model.size("sliding_window") : 0U);
  warn_of_window(model);
  model.tokenizer.retypes_pieces = true;
}

}  // namespace tenfold::architectures
