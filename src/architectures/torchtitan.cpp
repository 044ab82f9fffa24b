#include "architectures/torchtitan.h"

#include <algorithm>
#include <array>

#include "architectures/edits.h"
#include "core/fail.h"
#include "core/text.h"
#include "model/layout.h"
#include "passes/pass.h"
#include "passes/rename.h"

namespace tenfold::architectures {
namespace {

bool is_trainer_state(std::string_view name) {
  constexpr auto starts = std::to_array<std::string_view>(
      {"optimizer.", "lr_scheduler.", "dataloader.", "train_state."});
  return std::ranges::any_of(starts,
                             [&](std::string_view start) { return name.starts_with(start); });
}

passes::Renamer to_transformers() {
  return passes::Renamer(std::to_array<Rename>({
      {R"(\.attention\.(?:qkv_linear\.)?w([qkvo])\.)", R"(.self_attn.\1_proj.)"},
      {R"(\.attention\.([qk]_norm)\.)", R"(.self_attn.\1.)"},
      {R"(\.feed_forward\.w1\.)", ".mlp.gate_proj."},
      {R"(\.feed_forward\.w2\.)", ".mlp.down_proj."},
      {R"(\.feed_forward\.w3\.)", ".mlp.up_proj."},
      {R"(\.attention_norm\.)", ".input_layernorm."},
      {R"(\.ffn_norm\.)", ".post_attention_layernorm."},
      {R"(^tok_embeddings\.)", "model.embed_tokens."},
      {R"(^(layers|norm)\.)", R"(model.\1.)"},
      {R"(^output\.)", "lm_head."},
  }));
}

std::uint32_t head_size_in(const Config& config) {
  const std::int64_t heads = std::max<std::int64_t>(config.integer("num_attention_heads", 1), 1);
  const std::int64_t size = config.integer("head_dim", config.integer("hidden_size", 0) / heads);
  if (size < 2 || size % 2 != 0 || size > 1 << 20)
    throw Error(ErrorKind::invalid_file, "it gives no usable size for an attention head")
        .in_file(config.file());
  return static_cast<std::uint32_t>(size);
}

}  // namespace

bool has_torchtitan_names(const Archive& weights) {
  return weights.contains("tok_embeddings.weight") &&
         weights.contains("layers.0.attention.wo.weight");
}

Archive from_torchtitan(Archive weights, const Config& config, const Execution& execution) {
  const std::string family = config.text("model_type");
  const bool pairs_rows = family == "llama" || family == "mistral";
  if (!pairs_rows && family != "qwen3")
    fail(ErrorKind::unsupported,
         "the tensors have torchtitan's names, which are known for llama, mistral and qwen3, not "
         "for {}",
         quote(family));
  std::vector<std::string> left_out;
  for (const auto& entry : weights) {
    if (is_trainer_state(entry.name)) left_out.push_back(entry.name);
  }
  if (!left_out.empty())
    warn(execution, "the trainer's state is left out: " + quote_some(left_out));
  recorded_tree(weights) = nullptr;
  weights.remove_if([](const Archive::Entry& entry) {
    // The last three are tables of rotary frequencies, which transformers computes.
    return is_trainer_state(entry.name) || entry.name == "freqs_cis" ||
           entry.name == "rope_cache" || entry.name == "rope.freqs";
  });
  passes::Renamer renamer = to_transformers();
  weights = passes::rename(std::move(weights), renamer);
  if (!pairs_rows) return weights;

  // As in GGUF, the rows of a head that rotate together lie side by side.
  const Sizes sizes{.head_size = head_size_in(config)};
  return passes::change_each_tensor(std::move(weights), [&](const Archive::Entry& entry) {
    const Tensor& tensor = entry.tensor;
    if (entry.name.find(".q_proj.") == std::string::npos &&
        entry.name.find(".k_proj.") == std::string::npos)
      return tensor;
    if (!is_dense(tensor) || tensor.shape().empty() || tensor.size() == 0 ||
        tensor.shape()[0] % sizes.head_size != 0)
      throw make_error(ErrorKind::invalid_argument, "its shape {} is not made of heads of {} rows",
                       to_string(tensor.shape()), sizes.head_size)
          .in_tensor(entry.name);
    return edited(tensor, Edit::pair_rows, sizes, Direction::from_gguf);
  });
}

}  // namespace tenfold::architectures
