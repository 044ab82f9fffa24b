// A tokenizer.json has up to half a million merges in 30 MB. They and the vocabulary are streamed
// with simdjson, and only the few other settings become values.
#include <simdjson.h>

#include <algorithm>
#include <cctype>
#include <unordered_map>

#include "architectures/tokenizer/vocabulary.h"
#include "codecs/python_json.h"
#include "core/fail.h"
#include "core/text.h"

namespace tenfold::architectures {
namespace {

namespace json = simdjson::ondemand;

Value small_value(json::value value) {
  const std::string_view text = simdjson::to_json_string(value);
  if (text.size() > 64 << 20) fail(ErrorKind::limit, "one of its settings has over 64 MiB");
  return codecs::parse_python_json(text);
}

/// Calls `visit` with the halves of each merge, which is a pair, or in older files text with a
/// space.
template <class Visit>
void for_each_merge(json::value merges, const Visit& visit) {
  for (json::value merge : merges.get_array()) {
    std::array<std::string_view, 2> halves;
    std::size_t count = 0;
    if (merge.type() == json::json_type::string) {
      const std::string_view both = merge.get_string();
      const std::size_t space = both.find(' ', 1);
      if (space != std::string_view::npos) count = 2;
      halves = {both.substr(0, space), both.substr(space + 1)};
    } else {
      for (const std::string_view half : merge.get_array()) halves[count++ % 2] = half;
    }
    if (count != 2) reject("one of its merges is not a pair");
    visit(halves[0], halves[1]);
  }
}

bool is_byte_token(std::string_view text) {
  return text.size() == 6 && text.starts_with("<0x") && text.ends_with('>') &&
         std::ranges::all_of(text.substr(3, 2),
                             [](unsigned char digit) { return std::isxdigit(digit) != 0; });
}

/// llama.cpp merges the pair whose token has the highest score, so that is minus the rank of the
/// token's first merge. A token that no merge makes comes after all.
void score_by_merges(Vocabulary& vocabulary, json::value merges) {
  std::unordered_map<std::string_view, Token*> unscored;
  for (Token& token : vocabulary.tokens) {
    if (is_byte_token(token.text)) token.type = TokenType::byte;
    if (!token.text.empty()) unscored.emplace(token.text, &token);
  }
  std::int64_t rank = 0;
  std::string joined;
  for_each_merge(merges, [&](std::string_view left, std::string_view right) {
    if (const auto node = unscored.extract(joined.assign(left).append(right)))
      node.mapped()->score = static_cast<float>(-rank);
    ++rank;
  });
  for (const auto& [text, token] : unscored) token->score = static_cast<float>(-rank);
}

void list_merges(Vocabulary& vocabulary, json::value merges) {
  for_each_merge(merges, [&](std::string_view left, std::string_view right) {
    std::string text;
    for (const std::string_view half : {left, right}) {
      if (!text.empty()) text += ' ';
      // A space inside a half is written as byte-level tokens write it.
      for (const char letter : half) letter == ' ' ? text += "Ġ" : text += letter;
    }
    vocabulary.merges.emplace_back(std::move(text));
  });
}

Vocabulary read_vocabulary(json::document& document, const Config& model) {
  if (const std::string type = model.text("type", "BPE"); type != "BPE")
    fail(ErrorKind::unsupported, "its model is {}, and Tenfold converts only BPE", quote(type));
  for (const char* key : {"continuing_subword_prefix", "end_of_word_suffix"}) {
    if (!model.text(key).empty())
      fail(ErrorKind::unsupported, "llama.cpp has no BPE with a {}", key);
  }
  Vocabulary result{.has_scores = model.flag("byte_fallback", false)};
  for (auto entry : document.at_pointer("/model/vocab").get_object()) {
    const std::string_view text = entry.unescaped_key();
    result.at(entry.value().get_uint64()) = {std::string(text), 0, TokenType::normal};
  }
  (result.has_scores ? score_by_merges : list_merges)(result, document.at_pointer("/model/merges"));
  return result;
}

}  // namespace

TokenizerJson read_tokenizer_json(const SourcePtr& file, bool has_pieces) try {
  if (file->size() > most_tokenizer_bytes)
    fail(ErrorKind::limit, "it has {} bytes; the limit is {}", file->size(), most_tokenizer_bytes);
  std::string bytes(file->size() + simdjson::SIMDJSON_PADDING, '\0');
  file->read(0, std::as_writable_bytes(std::span(bytes).first(file->size())));
  const std::string_view text = first_text(std::string_view(bytes).substr(0, file->size()));
  json::parser parser;
  json::document document = parser.iterate(text, text.size() + simdjson::SIMDJSON_PADDING);

  Value::Map settings;
  for (auto field : document.get_object()) {
    const std::string key(field.unescaped_key().value());
    if (key != "model") {
      settings.emplace_back(key, small_value(field.value()));
      continue;
    }
    Value::Map model;
    for (auto setting : field.value().get_object()) {
      const std::string name(setting.unescaped_key().value());
      if (name != "vocab" && name != "merges")
        model.emplace_back(name, small_value(setting.value()));
    }
    settings.emplace_back(key, std::move(model));
  }
  TokenizerJson result{{std::move(settings), file->name()}};
  const auto is_byte_level = [](const Config& step) { return step.text("type") == "ByteLevel"; };
  if (!has_pieces ||
      std::ranges::any_of(steps_of(result.settings.section("pre_tokenizer")), is_byte_level))
    result.vocabulary = read_vocabulary(document, result.settings.section("model"));
  return result;
} catch (const simdjson::simdjson_error& error) {
  reject("it is not a valid tokenizer: {}", error.what());
}

}  // namespace tenfold::architectures
