#include "architectures/recipes.h"

#include <fmt/ranges.h>

#include <algorithm>
#include <array>
#include <charconv>
#include <ranges>

#include "core/dtype.h"
#include "core/fail.h"
#include "core/nearest.h"
#include "core/text.h"

namespace tenfold::architectures {
namespace {

using enum BlockId;

constexpr auto recipes = std::to_array<Recipe>({
    {"q8_0", q8_0, 7},
    {"q4_0", q4_0, 2},
    {"q4_1", q4_1, 3},
    {"q5_0", q5_0, 8},
    {"q5_1", q5_1, 9},
    {"q2_k", q2_k, 10},
    {"q3_k_s", q3_k, 11},
    {"q3_k_m", q3_k, 12},
    {"q3_k_l", q3_k, 13},
    {"q4_k_s", q4_k, 14},
    {"q4_k_m", q4_k, 15},
    {"q5_k_s", q5_k, 16},
    {"q5_k_m", q5_k, 17},
    {"q6_k", q6_k, 18},
});

/// Matrices with one of these in their names are small, sensitive, or not used in a matrix product.
constexpr std::array unquantized{
    "_norm.weight",    "ffn_gate_inp.",    "position_embd.",       "token_types.",
    "altup",           "laurel",           "per_layer_model_proj", "ssm_conv1d",
    "shortconv.conv.", "time_mix_first.",  "time_mix_w0.",         "time_mix_w1.",
    "time_mix_w2.",    "time_mix_v0.",     "time_mix_v1.",         "time_mix_v2.",
    "time_mix_a0.",    "time_mix_a1.",     "time_mix_a2.",         "time_mix_g1.",
    "time_mix_g2.",    "time_mix_decay_w", "time_mix_lerp_fused.", "attn_rel_b.",
    ".rel_pos",        ".patch_embd",      ".patch_merger",        "sam.pos_embd",
    "sam.neck.",       "sam.net_"};

const BlockType& block_type(BlockId id) {
  return *std::ranges::find(block_types, id, &BlockType::id);
}

bool has_part(std::string_view name, std::string_view part) {
  return name.find(part) != std::string_view::npos;
}

bool is_value_projection(std::string_view name) {
  return has_part(name, "attn_v.weight") || has_part(name, "attn_qkv.weight") ||
         has_part(name, "attn_kv_b.weight");
}

/// -1 for a tensor outside the layers.
int layer_of(std::string_view name) {
  int layer = -1;
  if (name.starts_with("blk.")) std::from_chars(name.data() + 4, name.data() + name.size(), layer);
  return layer;
}

/// The first and the last eighth of the layers matter most, and every third between them is helped
/// too.
bool gets_more_bits(std::int64_t i, std::int64_t count) {
  return i < count / 8 || i >= 7 * count / 8 || (i - count / 8) % 3 == 2;
}

/// For rows that do not fill a type's blocks: a type with shorter ones, or else float16.
passes::TargetType fitted(BlockId id, std::uint64_t columns) {
  if (columns % block_type(id).elements == 0) return {.blocks = &block_type(id)};
  if (columns % 32 != 0) return {.dtype = DType::float16};
  return {.blocks = &block_type(id == q4_k ? q5_0 : id == q5_k ? q5_1 : id == q6_k ? q8_0 : q4_0)};
}

/// Takes the tensors in the order of their layers, since some choices go by a count.
class Chooser {
 public:
  Chooser(const Archive& model, const Recipe& recipe, bool has_imatrix)
      : model_(model),
        recipe_(recipe),
        architecture_(model.metadata().at("general.architecture").as_string()),
        has_imatrix_(has_imatrix),
        values_(std::ranges::count_if(model, is_value_projection, &Archive::Entry::name)) {}

  BlockId choose(std::string_view name, std::uint64_t columns) {
    const bool is_embedding = name == "token_embd.weight" || name == "per_layer_token_embd.weight";
    if (name == "output.weight" || (is_embedding && model_.find("output.weight") == nullptr))
      return is("q8_0") || is_falcon() || columns % block_type(recipe_.usual).elements != 0 ? q8_0
                                                                                            : q6_k;
    if (is_value_projection(name)) return of_values(next_value_++);
    if (has_part(name, "attn_k.weight") && experts() == 8) return q8_0;
    if (has_part(name, "attn_output.weight")) return of_attention_output();
    if (has_part(name, "ffn_down")) return of_down(experts() > 1 ? layer_of(name) : next_down_++);
    return recipe_.usual;
  }

 private:
  bool is(std::string_view name) const { return recipe_.name == name; }
  bool is_falcon() const { return architecture_ == "falcon"; }
  std::int64_t experts() const { return number("expert_count", 0); }

  /// Of a number for each layer, the first counts.
  std::int64_t number(std::string_view key, std::int64_t otherwise) const {
    const Value* value = model_.metadata().find(fmt::format("{}.{}", architecture_, key));
    if (value == nullptr || value->kind() != Value::Kind::array)
      return value != nullptr ? value->as_int() : otherwise;
    return value->as_array().empty() ? otherwise : value->as_array()[0].as_int();
  }

  BlockId of_values(std::int64_t i) const {
    if (experts() == 8) return q8_0;
    const std::int64_t heads = number("attention.head_count", 0);
    const std::int64_t kv_heads = number("attention.head_count_kv", heads);
    BlockId id = recipe_.usual;
    if (is("q2_k")) id = kv_heads > 0 && heads / kv_heads >= 4 ? q4_k : q3_k;
    if (is("q3_k_m")) id = i < 2 ? q5_k : q4_k;
    if (is("q3_k_l") || (is("q4_k_s") && i < 4)) id = q5_k;
    if ((is("q4_k_m") || is("q5_k_m")) && gets_more_bits(i, values_)) id = q6_k;
    // In models of 70B these are so small a share that more bits cost little.
    const bool has_70b =
        number("block_count", 0) == 80 &&
        ((architecture_ == "llama" && heads != kv_heads) || architecture_ == "qwen2" ||
         architecture_ == "deci" || architecture_ == "olmo");
    return has_70b && (id == q3_k || id == q4_k) ? q5_k : id;
  }

  BlockId of_attention_output() const {
    if (is_falcon()) return is("q3_k_l") ? q4_k : recipe_.usual;
    if (experts() == 8)
      return !is("q3_k_l") && recipe_.usual >= q2_k && recipe_.usual <= q4_k ? q5_k : recipe_.usual;
    return is("q2_k") ? q3_k : is("q3_k_m") ? q4_k : is("q3_k_l") ? q5_k : recipe_.usual;
  }

  BlockId of_down(std::int64_t i) const {
    const std::int64_t layers = std::clamp<std::int64_t>(number("block_count", 0), 0, 1 << 30);
    const bool has_more = gets_more_bits(i, layers);
    if (is("q2_k")) return q3_k;
    if (is("q3_k_m")) return i < layers / 16 ? q5_k : !is_falcon() || has_more ? q4_k : q3_k;
    if (is("q3_k_l")) return is_falcon() ? q4_k : q5_k;
    if (is("q4_k_m") && is_falcon()) return i < layers / 16 ? q6_k : has_more ? q5_k : q4_k;
    if ((is("q4_k_m") || is("q5_k_m")) && has_more) return q6_k;
    if (i >= layers / 8) return recipe_.usual;
    if (is("q4_k_s") && !is_falcon()) return q5_k;
    return has_imatrix_ && is("q4_0") ? q4_1 : has_imatrix_ && is("q5_0") ? q5_1 : recipe_.usual;
  }

  const Archive& model_;
  const Recipe& recipe_;
  std::string architecture_;
  bool has_imatrix_;
  std::int64_t values_;
  std::int64_t next_value_ = 0;
  std::int64_t next_down_ = 0;
};

}  // namespace

const Recipe& recipe_named(std::string_view name) {
  for (const std::string& meant : {lowercase(name), lowercase(name) + "_m"}) {
    if (const auto* found = std::ranges::find(recipes, meant, &Recipe::name);
        found != recipes.end())
      return *found;
  }
  const std::string typed = lowercase(name);
  if (typed == "f16" || typed == "bf16" || typed == "f32")
    throw make_error(ErrorKind::invalid_argument, "{} is a dtype, not a recipe", typed)
        .suggest("; pass {} instead", {{"dtype", typed}});
  Nearest nearest(typed);
  for (const Recipe& recipe : recipes) nearest.consider(recipe.name);
  fail(ErrorKind::invalid_argument, "cannot quantize a GGUF model to {}; choose {}{}", quote(name),
       fmt::join(recipes | std::views::transform(&Recipe::name), ", "), nearest.advice());
}

bool is_gguf_model(const Archive& archive) {
  const Value* architecture = archive.metadata().find("general.architecture");
  const Value* layers = architecture != nullptr && architecture->kind() == Value::Kind::string
                            ? archive.metadata().find(architecture->as_string() + ".block_count")
                            : nullptr;
  return layers != nullptr && layers->kind() == Value::Kind::integer;
}

passes::TargetTypes choose_types(const Archive& model, const Recipe& recipe, bool has_imatrix) {
  std::vector<Archive::Entry> entries(model.begin(), model.end());
  std::ranges::sort(entries, {}, [](const Archive::Entry& entry) {
    return std::pair(layer_of(entry.name), std::string_view(entry.name));
  });
  Chooser chooser(model, recipe, has_imatrix);
  passes::TargetTypes types;
  for (const Archive::Entry& entry : entries) {
    const Shape& shape = entry.tensor.shape();
    const auto is_in_name = [&](const char* part) { return has_part(entry.name, part); };
    if (shape.size() >= 2 && entry.tensor.size() > shape.back() &&
        is_floating(entry.tensor.dtype()) && entry.name.ends_with("weight") &&
        std::ranges::none_of(unquantized, is_in_name))
      types[entry.name] = fitted(chooser.choose(entry.name, shape.back()), shape.back());
  }
  return types;
}

}  // namespace tenfold::architectures
