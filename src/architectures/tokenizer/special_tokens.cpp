#include "architectures/tokenizer/special_tokens.h"

#include <algorithm>
#include <array>
#include <optional>
#include <ranges>

#include "core/fail.h"
#include "core/text.h"

namespace tenfold::architectures {
namespace {

using Id = std::optional<std::uint32_t>;

/// llama.cpp stops at these, whatever the file says.
constexpr std::array<std::string_view, 8> known_ends{
    "<|eot_id|>",    "<|eom_id|>",    "<|im_end|>",      "<|end|>",
    "<end_of_turn>", "<|endoftext|>", "<|end_of_text|>", "<EOT>"};

class SpecialTokens {
 public:
  SpecialTokens(const TokenizerFiles& files, const std::vector<Token>& tokens, Attributes& keys)
      : files_(files), tokens_(tokens), keys_(keys) {}

  /// What the tokenizer's config names for a role such as "bos".
  std::string text_of(const std::string& role) const {
    const Config& config = files_.tokenizer_config;
    const Value* entry = config.find(role + "_token");
    return entry != nullptr && entry->kind() == Value::Kind::map
               ? config.section(role + "_token").text("content")
               : config.text(role + "_token");
  }

  Id find(std::string_view text) const {
    const auto found = std::ranges::find(tokens_, text, &Token::text);
    return found != tokens_.end() ? Id(static_cast<std::uint32_t>(found - tokens_.begin()))
                                  : std::nullopt;
  }

  /// A config has one id for a role, or a list. Those that are no token's are passed over.
  std::vector<std::uint32_t> ids_in(const Config& whole, const std::string& role) const {
    const std::string key = role + "_token_id";
    const Config config = whole.find(key) != nullptr ? whole : whole.section("text_config");
    const Value* value = config.find(key);
    std::vector<std::uint32_t> ids;
    if (value == nullptr) return ids;
    for (const Value& id :
         value->kind() == Value::Kind::array ? value->as_array() : Value::Array{*value}) {
      if (id.kind() == Value::Kind::integer && id.as_int() >= 0 && id.as_uint() < tokens_.size())
        ids.push_back(static_cast<std::uint32_t>(id.as_uint()));
    }
    return ids;
  }

  /// The tokenizer's own token comes before the model's.
  Id id_of(const std::string& role, const std::string& text) const {
    const auto is_it = [&](const Config& added) { return added.text("content") == text; };
    if (std::ranges::any_of(files_.tokenizer.sections("added_tokens"), is_it) && find(text))
      return find(text);
    if (const auto ids = ids_in(files_.config, role); !ids.empty()) return ids[0];
    return role == "bos" || role == "eos" ? find(text) : std::nullopt;
  }

  void set(std::string_view role, Id id) const {
    if (id) keys_.set(fmt::format("tokenizer.ggml.{}_token_id", role), *id);
  }

  /// GGUF has three keys for the tokens that end a turn.
  void set_ends(Id eos, std::string_view turn_end, const Execution& execution) const {
    std::vector<std::uint32_t> ends;
    const auto add = [&](Id id) {
      if (id && std::ranges::count(ends, *id) == 0) ends.push_back(*id);
    };
    add(eos);
    add(find(turn_end));
    for (const Config& config : {files_.generation_config, files_.config})
      std::ranges::for_each(ids_in(config, "eos"), add);
    add(find(text_of("eos")));
    const auto is_unknown = [&](std::uint32_t id) {
      return std::ranges::count(known_ends, tokens_[id].text) == 0;
    };
    constexpr std::array roles{"eos", "eot", "eom"};
    if (ends.size() > roles.size()) std::stable_partition(ends.begin() + 1, ends.end(), is_unknown);
    std::vector<std::string> left_over;
    for (std::size_t i = 0; i < ends.size(); ++i) {
      if (i < roles.size()) set(roles[i], ends[i]);
      if (i >= roles.size() && is_unknown(ends[i])) left_over.push_back(tokens_[ends[i]].text);
    }
    if (!left_over.empty())
      warn(execution,
           "GGUF has room for three tokens that end a turn, so llama.cpp will not stop at " +
               quote_some(left_over));
  }

 private:
  const TokenizerFiles& files_;
  const std::vector<Token>& tokens_;
  Attributes& keys_;
};

/// The special tokens that a post-processor puts around one text, and between two. Empty where it
/// puts none.
struct Framing {
  std::vector<std::string> before{};
  std::vector<std::string> after{};
  std::vector<std::string> between{};
  bool is_byte_level = false;
};

Framing framing_of(const Config& tokenizer) {
  Framing framing;
  for (const Config& step : steps_of(tokenizer.section("post_processor"))) {
    const std::string type = step.text("type");
    framing.is_byte_level |= type == "ByteLevel";
    if (type != "ByteLevel" && type != "TemplateProcessing")
      throw make_error(ErrorKind::unsupported, "Tenfold does not convert the post-processor {}",
                       quote(type))
          .in_file(tokenizer.file());
    for (const char* key : {"single", "pair"}) {
      int texts = 0;
      for (const Config& item : step.sections(key)) {
        const std::string token = item.section("SpecialToken").text("id");
        texts += token.empty() ? 1 : 0;
        if (!token.empty() && key == std::string_view("single"))
          (texts == 0 ? framing.before : framing.after).push_back(token);
        if (!token.empty() && key == std::string_view("pair") && texts == 1)
          framing.between.push_back(token);
      }
    }
  }
  if (framing.before.size() > 1 || framing.after.size() > 1)
    throw Error(ErrorKind::unsupported, "llama.cpp adds at most one token on each side of a text")
        .in_file(tokenizer.file());
  return framing;
}

}  // namespace

void describe_special_tokens(const TokenizerFiles& files, const std::vector<Token>& tokens,
                             std::string_view turn_end, bool adds_bos, Attributes& keys,
                             const Execution& execution) {
  const SpecialTokens special(files, tokens, keys);
  const Framing framing = framing_of(files.tokenizer);
  // What the post-processor adds is what the model was trained with, whatever the configs say.
  special.set("bos", framing.before.empty() ? special.id_of("bos", special.text_of("bos"))
                                            : special.find(framing.before[0]));
  special.set_ends(framing.after.empty() ? special.id_of("eos", special.text_of("eos"))
                                         : special.find(framing.after[0]),
                   turn_end, execution);
  for (const auto& [role, name] :
       {std::pair("unk", "unknown"), {"sep", "seperator"}, {"pad", "padding"}, {"mask", "mask"}})
    special.set(name, special.id_of(role, special.text_of(role)));

  const auto set_added = [&](const std::string& key, bool is_framed, bool assumed) {
    const bool is_stated = files.tokenizer_config.find(key) != nullptr;
    const bool is_added =
        files.tokenizer.find("post_processor") != nullptr
            ? is_framed
            : files.tokenizer_config.flag(key, assumed && files.tokenizer.empty());
    if (is_stated || is_framed || framing.is_byte_level || is_added != assumed)
      keys.set("tokenizer.ggml." + key, is_added);
  };
  set_added("add_bos_token", !framing.before.empty(), adds_bos);
  set_added("add_eos_token", !framing.after.empty(), false);
  if (!framing.between.empty()) {
    const auto separates = [&](const std::string& text) {
      return text == special.text_of("sep") || text == special.text_of("eos");
    };
    keys.set(
        "tokenizer.ggml.add_sep_token",
        std::ranges::any_of(framing.between | std::views::drop(framing.after.size()), separates));
  }
}

}  // namespace tenfold::architectures
