#include "formats/numpy/literal.h"

#include <algorithm>
#include <charconv>

#include "core/fail.h"
#include "core/text.h"

namespace tenfold::formats::numpy {
namespace {

class Parser {
 public:
  Parser(std::string_view text, std::uint64_t max_nesting)
      : rest_(text), depth_left_(max_nesting) {}

  std::vector<HeaderField> dict() {
    std::vector<HeaderField> fields;
    if (!accept("{")) unexpected();
    items("}", [&] {
      const Value key = value();
      if (key.kind() != Value::Kind::string || !accept(":")) unexpected();
      skip_space();
      const std::string_view from = rest_;
      Value item = value();
      fields.push_back(
          {key.as_string(), std::move(item), from.substr(0, from.size() - rest_.size())});
    });
    return fields;
  }

  Value value() {
    if (accept("True")) return true;
    if (accept("False")) return false;
    if (accept("None")) return {};
    if (accept("(")) return sequence(")");
    if (accept("[")) return sequence("]");
    if (rest_.starts_with('u') || rest_.starts_with('b')) rest_.remove_prefix(1);
    if (rest_.starts_with('\'') || rest_.starts_with('"')) return string();
    std::int64_t number = 0;
    const auto [end, status] = std::from_chars(rest_.begin(), rest_.end(), number);
    if (status != std::errc()) unexpected();
    rest_ = {end, rest_.end()};
    if (rest_.starts_with('L')) rest_.remove_prefix(1);
    return number;
  }

  void finish() {
    skip_space();
    if (!rest_.empty()) unexpected();
  }

 private:
  [[noreturn]] void unexpected() const {
    reject("the npy header is not a literal that NumPy writes, at {}", quote(rest_.substr(0, 20)));
  }

  void skip_space() {
    rest_.remove_prefix(std::min(rest_.find_first_not_of(" \t\r\n"), rest_.size()));
  }

  bool accept(std::string_view token) {
    skip_space();
    if (!rest_.starts_with(token)) return false;
    rest_.remove_prefix(token.size());
    return true;
  }

  template <class Item>
  void items(std::string_view close, Item item) {
    if (depth_left_-- == 0)
      fail(ErrorKind::limit, "the npy header is nested deeper than the limit");
    while (!accept(close)) {
      item();
      if (accept(",")) continue;
      if (!accept(close)) unexpected();
      break;
    }
    ++depth_left_;
  }

  Value sequence(std::string_view close) {
    Value::Array values;
    items(close, [&] { values.push_back(value()); });
    return values;
  }

  /// Escapes stay as they are written: they occur only in field names, which are never interpreted.
  Value string() {
    for (std::size_t i = 1; i < rest_.size(); i += rest_[i] == '\\' ? 2U : 1U) {
      if (rest_[i] != rest_[0]) continue;
      const std::string_view content = rest_.substr(1, i - 1);
      rest_.remove_prefix(i + 1);
      return content;
    }
    unexpected();
  }

  std::string_view rest_;
  std::uint64_t depth_left_;
};

}  // namespace

std::vector<HeaderField> parse_header(std::string_view text, std::uint64_t max_nesting) {
  Parser parser(text, max_nesting);
  auto fields = parser.dict();
  parser.finish();
  return fields;
}

Value parse_literal(std::string_view text, std::uint64_t max_nesting) {
  Parser parser(text, max_nesting);
  Value value = parser.value();
  parser.finish();
  return value;
}

}  // namespace tenfold::formats::numpy
