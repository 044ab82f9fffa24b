#include "architectures/table.h"

#include <fmt/ranges.h>

#include <algorithm>
#include <ranges>

#include "architectures/families/families.h"
#include "codecs/python_json.h"
#include "core/fail.h"
#include "core/text.h"

namespace tenfold::architectures {
namespace {

constexpr std::string_view gemma3_defaults =
    R"({"tie_word_embeddings": true, "vocab_size": 262208, "hidden_size": 2304,
        "intermediate_size": 9216, "num_hidden_layers": 26, "num_attention_heads": 8,
        "num_key_value_heads": 4, "head_dim": 256, "max_position_embeddings": 131072,
        "query_pre_attn_scalar": 256, "sliding_window": 4096, "rope_theta": 1e6})";

constexpr auto families = std::to_array<Family>({
    {"llama", "llama", R"({"max_position_embeddings": 2048})", describe_llama},
    {"mistral", "llama", R"({"num_key_value_heads": 8, "sliding_window": 4096})", describe_llama},
    {"mixtral", "llama",
     R"({"num_key_value_heads": 8, "rope_theta": 1e6, "rms_norm_eps": 1e-5, "num_local_experts": 8,
         "num_experts_per_tok": 2})",
     describe_mixtral},
    {"qwen2", "qwen2", R"({"use_sliding_window": false})", describe_qwen2},
    {"qwen2_moe", "qwen2moe", R"({"use_sliding_window": false, "norm_topk_prob": false})",
     describe_qwen2_moe},
    {"qwen3", "qwen3", R"({"use_sliding_window": false, "head_dim": 128})", describe_qwen3},
    {"qwen3_moe", "qwen3moe", R"({"use_sliding_window": false, "norm_topk_prob": false})",
     describe_qwen3_moe},
    {"gemma", "gemma", R"({"tie_word_embeddings": true, "head_dim": 256})", describe_gemma},
    {"gemma2", "gemma2",
     R"({"tie_word_embeddings": true, "head_dim": 256, "num_key_value_heads": 4,
         "query_pre_attn_scalar": 256, "sliding_window": 4096, "attn_logit_softcapping": 50,
         "final_logit_softcapping": 30})",
     describe_gemma2},
    {"gemma3_text", "gemma3", gemma3_defaults, describe_gemma3},
    {"gemma3", "gemma3", gemma3_defaults, describe_gemma3},
    {"phi3", "phi3", R"({"original_max_position_embeddings": 4096, "rms_norm_eps": 1e-5})",
     describe_phi3},
    {"gpt2", "gpt2", R"({"tie_word_embeddings": true, "n_positions": 1024})", describe_gpt2},
});

}  // namespace

Description describe(const Config& file) {
  const std::string type = file.text("model_type");
  const auto* family = std::ranges::find(families, type, &Family::model_type);
  if (family == families.end()) {
    throw make_error(ErrorKind::unsupported,
                     "Tenfold has no GGUF architecture for the model_type {}; it has one for {}",
                     quote(type),
                     fmt::join(families | std::views::transform(&Family::model_type), ", "))
        .in_file(file.file())
        .suggest(". To move just the tensors, pass {}", {{"tensors_only", "true"}});
  }
  // Of a key that comes twice, the last counts.
  Value::Map settings = codecs::parse_python_json(family->defaults).as_map();
  for (const Config& part : {file, file.section("text_config")})
    settings.insert(settings.end(), part.fields().begin(), part.fields().end());
  Description model{{std::move(settings), file.file()}, std::string(family->architecture)};
  in_file(file.file(), [&] { family->describe(model); });
  return model;
}

}  // namespace tenfold::architectures
