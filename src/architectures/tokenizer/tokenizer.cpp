// The vocabulary comes from tokenizer.model, or else tokenizer.json, or else vocab.json and
// merges.txt. The added tokens of up to three other files are then laid over it.
#include "architectures/tokenizer/tokenizer.h"

#include <algorithm>
#include <array>
#include <charconv>
#include <ranges>

#include "architectures/tokenizer/special_tokens.h"
#include "architectures/tokenizer/vocabulary.h"
#include "core/fail.h"
#include "core/text.h"
#include "io/text.h"

namespace tenfold::architectures {
namespace {

constexpr std::string_view space_mark = "▁";

/// Tokenizers often leave such tokens unmarked, though they are no text.
bool looks_special(std::string_view text) {
  const auto is_like = [&](std::string_view start, std::string_view end) {
    return text.starts_with(start) && text.ends_with(end);
  };
  return is_like("<|", "|>") || is_like("<｜", "｜>") || is_like("<unused", ">") ||
         text == "<pad>" || text == "<mask>" || text == "<2mass>" || text == "[@BOS@]";
}

Token added_token(std::string text, bool is_special) {
  if (is_special || looks_special(text)) return {std::move(text), -1000, TokenType::control};
  // llama.cpp looks for a user-defined token in the text before spaces are marked.
  for (std::size_t at = 0; (at = text.find(space_mark, at)) != std::string::npos;)
    text.replace(at, space_mark.size(), " ");
  return {std::move(text), -1000, TokenType::user_defined};
}

template <class Read>
auto read_file(const stores::Store& folder, const std::string& name, const Read& read) {
  const SourcePtr file = folder.open(name);
  return in_file(file->name(), [&] { return read(file); });
}

class TokenizerReader {
 public:
  TokenizerReader(const stores::Store& folder, const TokenizerRules& rules)
      : folder_(folder), rules_(rules) {
    files_ = {
        {}, read("tokenizer_config.json"), read("config.json"), read("generation_config.json")};
    bool has_pieces = folder.holds("tokenizer.model");
    if (folder.holds("tokenizer.json")) {
      TokenizerJson json = read_file(folder, "tokenizer.json", [&](const SourcePtr& file) {
        return read_tokenizer_json(file, has_pieces);
      });
      files_.tokenizer = std::move(json.settings);
      vocabulary_ = std::move(json.vocabulary);
      has_pieces = has_pieces && vocabulary_.tokens.empty();
    }
    if (has_pieces) {
      vocabulary_ = read_file(folder, "tokenizer.model", read_sentencepiece);
    } else if (files_.tokenizer.empty()) {
      read_plain_files();
    } else if (!vocabulary_.has_scores) {
      pre_tokenizer_ = pre_tokenizer_of(files_.tokenizer);
    }
    own_tokens_ = vocabulary_.tokens.size();
    add_tokens(has_pieces);
  }

  void describe(std::uint32_t rows, Attributes& keys, const Execution& execution) && {
    if (vocabulary_.is_unigram)
      warn(execution,
           "tokenizer.model is not BPE, but llama.cpp runs it as BPE, so some text is cut into "
           "other tokens");
    fit_to(rows, execution);
    keys.set("tokenizer.ggml.model", vocabulary_.has_scores ? "llama" : "gpt2");
    keys.set("tokenizer.ggml.pre", pre_tokenizer_);
    const bool adds_bos =
        vocabulary_.has_scores || pre_tokenizer_ == "llama-bpe" || pre_tokenizer_ == "tekken";
    if (rules_.states_bos) keys.set("tokenizer.ggml.add_bos_token", adds_bos);
    describe_special_tokens(files_, vocabulary_.tokens, rules_.turn_end, adds_bos, keys, execution);
    describe_normalizing(keys);
    fit_name(keys);
    describe_chat_templates(folder_, files_.tokenizer_config, keys);

    const auto set_list = [&](const char* key, DType type, const auto& item_of) {
      Value::Array items;
      items.reserve(rows);
      for (Token& token : vocabulary_.tokens) items.emplace_back(item_of(token));
      keys.set(key, Value(std::move(items), type));
    };
    set_list("tokenizer.ggml.tokens", DType::string,
             [](Token& token) { return std::move(token.text); });
    set_list("tokenizer.ggml.token_type", DType::int32,
             [](const Token& token) { return static_cast<std::int32_t>(token.type); });
    if (vocabulary_.has_scores)
      return set_list("tokenizer.ggml.scores", DType::float32,
                      [](const Token& token) { return token.score; });
    if (vocabulary_.merges.empty()) reject("the tokenizer has no merges, which llama.cpp needs");
    keys.set("tokenizer.ggml.merges", Value(std::move(vocabulary_.merges), DType::string));
  }

 private:
  Config read(const std::string& name) const {
    return Config::read(folder_, name).value_or(Config());
  }

  /// These files say nothing of how text is cut, so only the tokenizer's class can.
  void read_plain_files() {
    if (!folder_.holds("vocab.json") || !folder_.holds("merges.txt"))
      fail(ErrorKind::file_not_found,
           "a GGUF needs the tokenizer, and the folder has no tokenizer.json or tokenizer.model");
    const std::string name =
        files_.tokenizer_config.text("tokenizer_class", files_.config.text("model_type"));
    pre_tokenizer_ = lowercase(name).starts_with("gpt2")   ? "gpt-2"
                     : lowercase(name).starts_with("qwen") ? "qwen2"
                                                           : "";
    if (pre_tokenizer_.empty())
      fail(ErrorKind::unsupported, "the tokenizer {} converts only from a tokenizer.json",
           quote(name));
    vocabulary_.has_scores = false;
    const Config ids = read("vocab.json");
    in_file(ids.file(), [&] {
      for (const auto& [text, id] : ids.fields())
        vocabulary_.at(id.as_uint()) = {text.as_string(), 0, TokenType::normal};
    });
    const std::string merges = io::read_text(*folder_.open("merges.txt"), most_tokenizer_bytes);
    for (const auto each : std::views::split(merges, '\n')) {
      const std::string_view line(each.begin(), each.end());
      if (!line.empty() && !line.starts_with("#version")) vocabulary_.merges.emplace_back(line);
    }
    for (Token& token : vocabulary_.tokens) {
      if (token.text == "<|endoftext|>") token.type = TokenType::control;
    }
  }

  void add_tokens(bool has_pieces) {
    const Config oldest = read("added_tokens.json");
    in_file(oldest.file(), [&] {
      for (const auto& [text, id] : oldest.fields())
        vocabulary_.at(id.as_uint()) = added_token(text.as_string(), false);
    });
    const Config by_id = files_.tokenizer_config.section("added_tokens_decoder");
    in_file(by_id.file(), [&] {
      for (const auto& [key, value] : by_id.fields()) {
        const std::string& digits = key.as_string();
        std::uint64_t id = 0;
        if (std::from_chars(digits.data(), digits.data() + digits.size(), id).ec != std::errc() ||
            value.kind() != Value::Kind::map)
          reject("its added token {} is not an id with an object", quote(digits));
        const Config entry(value, by_id.file());
        vocabulary_.at(id) = added_token(entry.text("content"), entry.flag("special", false));
      }
    });
    in_file(files_.tokenizer.file(), [&] {
      for (const Config& entry : files_.tokenizer.sections("added_tokens")) {
        Token& token = vocabulary_.at(static_cast<std::uint64_t>(entry.integer("id", -1)));
        const bool is_special_piece =
            token.type == TokenType::control || token.type == TokenType::unknown;
        if (!has_pieces || rules_.retypes_pieces || !is_special_piece ||
            token.text != entry.text("content"))
          token = added_token(entry.text("content"), entry.flag("special", false));
      }
    });
  }

  /// llama.cpp needs one token for each row of the embedding.
  void fit_to(std::uint32_t rows, const Execution& execution) {
    std::vector<Token>& tokens = vocabulary_.tokens;
    if (own_tokens_ > rows)
      reject("the tokenizer has {} tokens, but the embedding has {} rows", own_tokens_, rows);
    std::vector<std::string> dropped;
    for (const Token& token : tokens | std::views::drop(rows)) {
      if (!token.text.empty()) dropped.push_back(token.text);
    }
    if (!dropped.empty())
      warn(execution, "these added tokens have no row in the embedding, and are left out: " +
                          quote_some(dropped));
    vocabulary_.at(rows - 1);
    tokens.resize(rows);
    for (std::size_t id = 0; id < tokens.size(); ++id) {
      if (tokens[id].text.empty()) tokens[id] = {fmt::format("[PAD{}]", id)};
    }
  }

  void describe_normalizing(Attributes& keys) const {
    bool has_prefix = files_.tokenizer.empty() && vocabulary_.has_space_prefix;
    for (const Config& step : steps_of(files_.tokenizer.section("normalizer"))) {
      const std::string type = step.text("type");
      has_prefix |= type == "Prepend";
      if (type == "NFC") keys.set("tokenizer.ggml.normalizer.nfc", true);
      if (type != "NFC" && !(vocabulary_.has_scores && (type == "Prepend" || type == "Replace" ||
                                                        type == "Precompiled" || type == "Strip")))
        throw make_error(ErrorKind::unsupported, "llama.cpp has no normalizer {}", quote(type))
            .in_file(step.file());
    }
    for (const Config& step : steps_of(files_.tokenizer.section("pre_tokenizer"))) {
      if (step.text("type") != "Metaspace") continue;
      const std::string scheme = step.text("prepend_scheme");
      has_prefix |= scheme != "never" && step.flag("add_prefix_space", true);
      if (!scheme.empty()) keys.set("tokenizer.ggml.metaspace.prepend_scheme", scheme);
    }
    const Config& config = files_.tokenizer_config;
    has_prefix = !rules_.never_has_space_prefix && config.flag("add_prefix_space", has_prefix);
    if ((vocabulary_.has_scores && !has_prefix) ||
        (rules_.states_space_prefix && config.find("add_prefix_space") != nullptr))
      keys.set("tokenizer.ggml.add_space_prefix", has_prefix);
    if (config.find("clean_up_tokenization_spaces") != nullptr)
      keys.set("tokenizer.ggml.clean_spaces", config.flag("clean_up_tokenization_spaces", false));
  }

  /// llama.cpp drops the white space after special tokens if the model's name has "Phi-3" in it. It
  /// then needs four of Phi-3's tokens, and aborts without them.
  void fit_name(Attributes& keys) const {
    const Value* given = keys.find("general.name");
    std::string name = given != nullptr ? given->as_string() : "";
    const auto has_token = [&](const char* text) {
      return std::ranges::count(vocabulary_.tokens, text, &Token::text) != 0;
    };
    const auto strips = [](const Config& token) {
      return token.flag("special", false) && token.flag("rstrip", false);
    };
    if (!std::ranges::all_of(std::array{"<unk>", "<s>", "</s>", "<|endoftext|>"}, has_token)) {
      for (const char* word : {"phi-3", "phi3"}) {
        for (std::size_t at = 0; (at = lowercase(name).find(word)) != std::string::npos;)
          name.replace(at + 3, name[at + 3] == '-' ? 1 : 0, " ");
      }
    } else if (std::ranges::any_of(files_.tokenizer.sections("added_tokens"), strips) &&
               lowercase(name).find("phi-3") == std::string::npos) {
      name += " (Phi-3)";
    }
    keys.set("general.name", name);
  }

  const stores::Store& folder_;
  const TokenizerRules& rules_;
  TokenizerFiles files_;
  Vocabulary vocabulary_;
  /// How many there are without the added ones.
  std::size_t own_tokens_ = 0;
  std::string pre_tokenizer_ = "default";
};

}  // namespace

void describe_tokenizer(const stores::Store& folder, const TokenizerRules& rules,
                        std::uint32_t rows, Attributes& keys, const Execution& execution) {
  TokenizerReader(folder, rules).describe(rows, keys, execution);
}

}  // namespace tenfold::architectures
