#include "codecs/python_json.h"

#include <tenfold/open.h>

#include <algorithm>
#include <charconv>

#include "codecs/json.h"

namespace tenfold::codecs {
namespace {

/// How such a string starts in JSON. No config has these noncharacters.
constexpr std::string_view mark = R"("\ufdd0\ufdd1)";

bool needs_mark(std::string_view word) {
  if (word.starts_with('-')) word.remove_prefix(1);
  constexpr std::size_t most_digits = 18;
  return word == "NaN" || word == "Infinity" ||
         (word.size() > most_digits &&
          word.find_first_not_of("0123456789") == std::string_view::npos);
}

/// The length of the string, or else of the word or sign, that the text starts with.
std::size_t token_size(std::string_view text) {
  if (text[0] != '"')
    return std::clamp<std::size_t>(text.find_first_of("\" \t\r\n,:[]{}"), 1, text.size());
  std::size_t end = 1;
  while (end < text.size() && text[end] != '"') end += text[end] == '\\' ? 2U : 1U;
  return std::min(end + 1, text.size());
}

template <class Change>
std::string change_tokens(std::string_view text, const Change& change) {
  std::string changed;
  while (!text.empty()) {
    const std::string_view token = text.substr(0, token_size(text));
    changed += change(token);
    text.remove_prefix(token.size());
  }
  return changed;
}

template <class Number>
bool parses_as(std::string_view word, Number& number) {
  const auto [end, status] = std::from_chars(word.begin(), word.end(), number);
  return status == std::errc() && end == word.end();
}

}  // namespace

Value parse_python_json(std::string_view text) {
  const auto add_mark = [](std::string_view token) {
    return needs_mark(token) ? std::string(mark).append(token) + '"' : std::string(token);
  };
  return parse_json(change_tokens(text, add_mark), Limits().max_nesting);
}

Value with_numbers(const Value& value) {
  if (value.kind() == Value::Kind::array) {
    Value::Array items;
    std::ranges::transform(value.as_array(), std::back_inserter(items), with_numbers);
    return items;
  }
  if (value.kind() == Value::Kind::map) {
    Value::Map entries = value.as_map();
    for (auto& entry : entries) entry.second = with_numbers(entry.second);
    return entries;
  }
  constexpr std::string_view parsed_mark = "\ufdd0\ufdd1";
  if (value.kind() != Value::Kind::string || !value.as_string().starts_with(parsed_mark))
    return value;
  const std::string_view word = std::string_view(value.as_string()).substr(parsed_mark.size());
  if (std::int64_t number = 0; parses_as(word, number)) return number;
  if (std::uint64_t number = 0; parses_as(word, number)) return number;
  if (double number = 0;
      word.find_first_of("NI") != std::string_view::npos && parses_as(word, number))
    return number;
  return word;
}

std::string to_python_json(const Value& value) {
  const auto drop_mark = [](std::string_view token) {
    const std::string_view word =
        token.starts_with(mark) ? token.substr(mark.size(), token.size() - mark.size() - 1) : "";
    return needs_mark(word) ? word : token;
  };
  return change_tokens(to_json(value, 2), drop_mark) + '\n';
}

}  // namespace tenfold::codecs
