#include "architectures/rope.h"

#include <algorithm>
#include <cmath>
#include <numbers>

namespace tenfold::architectures {
namespace {

void describe_yarn(Description& model, const Config& settings) {
  const Description yarn{settings, model.architecture};
  for (const char* key : {"attention_factor", "attn_factor", "mscale", "mscale_all_dim"})
    yarn.require(key, {});
  yarn.require("beta_fast", {32});
  yarn.require("beta_slow", {1});
  yarn.require("truncate", {true});
  const char* const original = "original_max_position_embeddings";
  model.set("rope.scaling.original_context_length",
            settings.find(original) != nullptr ? yarn.size(original) : model.sizes.context);
  if (settings.find("truncate") != nullptr) model.set("rope.scaling.yarn_truncate", true);
  if (settings.find("beta_fast") != nullptr) model.set("rope.scaling.yarn_beta_fast", 32.0F);
  if (settings.find("beta_slow") != nullptr) model.set("rope.scaling.yarn_beta_slow", 1.0F);
}

/// What each frequency is divided by: 1 for short waves, `factor` for long ones, and a blend
/// between. The steps are those of llama.cpp's converter in float32, where torch divides a number
/// by a tensor through its reciprocal.
std::vector<float> llama3_divisors(const Rope& rope, std::uint32_t head_size) {
  const auto single = [](double number) { return static_cast<float>(number); };
  const double factor = rope.settings.number("factor", 8);
  const double low = rope.settings.number("low_freq_factor", 1);
  const double high = rope.settings.number("high_freq_factor", 4);
  const double context = rope.settings.number("original_max_position_embeddings", 8192);
  std::vector<float> divisors;
  for (std::uint32_t i = 0; i < head_size; i += 2) {
    const float frequency =
        1 / single(std::pow(double{single(rope.base)}, double{single(i) / single(head_size)}));
    const float wavelength = 1 / frequency * single(2 * std::numbers::pi);
    const float blend = (1 / wavelength * single(context) - single(low)) / single(high - low);
    divisors.push_back(wavelength < single(context / high) ? 1
                       : wavelength > single(context / low)
                           ? single(factor)
                           : 1 / ((1 - blend) / single(factor) + blend));
  }
  return divisors;
}

}  // namespace

Rope read_rope(const Description& model, std::initializer_list<std::string_view> kinds) {
  const Config& config = model.config;
  Config settings =
      config.section(config.find("rope_scaling") != nullptr ? "rope_scaling" : "rope_parameters");
  const auto of_full_attention = [](const Config& all) {
    return all.find("full_attention") != nullptr ? all.section("full_attention") : all;
  };
  settings = of_full_attention(settings);
  const std::string kind = settings.text("rope_type", settings.text("type", "default"));
  if (kind != "default" && std::ranges::count(kinds, kind) == 0) model.refuse("rope scaling", kind);
  const double base = of_full_attention(config.section("rope_parameters"))
                          .number("rope_theta", config.number("rope_theta", 10000));
  return {kind, settings.number("rope_theta", base), settings};
}

void describe_rope(Description& model, const Rope& rope) {
  model.require("partial_rotary_factor", {1});
  Description{rope.settings, model.architecture}.require("partial_rotary_factor", {1});
  model.set("rope.freq_base", static_cast<float>(rope.base));
  if (rope.kind == "llama3") {
    if (model.sizes.head_size > 1 << 16) model.refuse("head_dim", model.sizes.head_size);
    model.add_computed("rope_freqs.weight", llama3_divisors(rope, model.sizes.head_size));
  } else if (rope.kind != "default") {
    const double factor = rope.settings.number("factor", 0);
    if (factor <= 0) model.refuse("rope scaling", rope.settings.value());
    model.set("rope.scaling.type", rope.kind);
    model.set("rope.scaling.factor", static_cast<float>(factor));
    if (rope.kind == "yarn") describe_yarn(model, rope.settings);
  }
}

}  // namespace tenfold::architectures
