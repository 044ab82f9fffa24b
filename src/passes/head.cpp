#include "passes/head.h"

#include <algorithm>
#include <array>

#include "core/fail.h"

namespace tenfold::passes {
namespace {

/// The name of the first matrix that has one of these endings after a dot, by their order.
std::string matrix_named(const Archive& weights, std::span<const std::string_view> endings) {
  for (const std::string_view ending : endings) {
    for (const auto& [name, tensor] : weights) {
      if (tensor.shape().size() == 2 && (name == ending.substr(1) || name.ends_with(ending)))
        return name;
    }
  }
  return "";
}

std::string class_of(const Config& config) {
  const Value::Array classes = config.list("architectures");
  return !classes.empty() && classes[0].kind() == Value::Kind::string ? classes[0].as_string() : "";
}

bool has_head(const Config& config) {
  const std::string name = class_of(config);
  if (name.empty()) return config.find("tie_word_embeddings") != nullptr;
  return name.ends_with("ForCausalLM") || name.ends_with("LMHeadModel") ||
         name.ends_with("ForConditionalGeneration") || name.ends_with("ForMaskedLM") ||
         name.ends_with("DoubleHeadsModel") || name.ends_with("MTModel");
}

/// What the model's class calls a head that its files leave out.
std::string implied_head(const std::string& embedding, const Config& config) {
  constexpr auto by_family = std::to_array<std::pair<std::string_view, std::string_view>>(
      {{"biogpt", "output_projection.weight"},
       {"whisper", "proj_out.weight"},
       {"bert", "cls.predictions.decoder.weight"},
       {"distilbert", "vocab_projector.weight"},
       {"roberta", "lm_head.decoder.weight"},
       {"xlm-roberta", "lm_head.decoder.weight"},
       {"camembert", "lm_head.decoder.weight"}});
  const auto* known = std::ranges::find(by_family, config.text("model_type"),
                                        &decltype(by_family)::value_type::first);
  if (known != by_family.end()) return std::string(known->second);
  if (embedding.ends_with("embed_in.weight")) return "embed_out.weight";
  return embedding.starts_with("language_model.") ? "language_model.lm_head.weight"
                                                  : "lm_head.weight";
}

/// Sets a key of the text model, which has a section of its own in a multimodal model.
Config with_text_setting(Config config, std::string_view key, const Value& value, bool at_top_too) {
  const bool has_section = config.find("text_config") != nullptr;
  if (has_section)
    config = config.with("text_config", config.section("text_config").with(key, value).value());
  return !has_section || at_top_too ? config.with(key, value) : config;
}

}  // namespace

std::optional<Vocabulary> find_vocabulary(const Archive& weights, const Config& config) {
  constexpr auto embeddings = std::to_array<std::string_view>(
      {".shared.weight", ".embed_tokens.weight", ".wte.weight", ".word_embeddings.weight",
       ".embed_in.weight", ".tok_embeddings.weight", ".tokens_embed.weight", ".embeddings.weight"});
  constexpr auto heads = std::to_array<std::string_view>(
      {".lm_head.weight", ".embed_out.weight", ".lm_head.decoder.weight",
       ".predictions.decoder.weight", ".vocab_projector.weight", ".output_projection.weight",
       ".proj_out.weight"});
  Vocabulary names{matrix_named(weights, embeddings), matrix_named(weights, heads)};
  if (names.embedding.empty()) return std::nullopt;
  if (names.head.empty() && has_head(config) && ties_head(config))
    names.head = implied_head(names.embedding, config);
  return names;
}

bool ties_head(const Config& config) {
  return config.flag("tie_word_embeddings",
                     config.section("text_config").flag("tie_word_embeddings", true));
}

Config with_own_head(const Config& config) {
  // BERT and its relatives tie a bias too, whatever their class. Only they have token types.
  if (config.flag("is_encoder_decoder", false) || class_of(config).ends_with("ForMaskedLM") ||
      config.find("type_vocab_size") != nullptr)
    fail(ErrorKind::unsupported,
         "the model's embedding and head are tied and would come to differ, but only a causal "
         "language model can be untied, and none that is built on BERT");
  return with_text_setting(config, "tie_word_embeddings", false, true);
}

Config with_vocabulary_size(const Config& config, std::uint64_t size) {
  return with_text_setting(config, "vocab_size", size, config.find("vocab_size") != nullptr);
}

}  // namespace tenfold::passes
