#include "codecs/pickle_text.h"

#include <algorithm>
#include <charconv>

#include "core/fail.h"
#include "core/text.h"

namespace tenfold::codecs::pickle {
namespace {

char32_t take_hex(std::string_view& text, std::size_t count) {
  const std::string_view digits = text.substr(0, count);
  std::uint32_t number = 0;
  if (digits.size() != count ||
      std::from_chars(digits.begin(), digits.end(), number, 16).ptr != digits.end())
    reject("the pickle has a string with the broken escape {}", quote(digits));
  text.remove_prefix(count);
  return number;
}

char take_char(std::string_view& text) {
  if (text.empty()) reject("the pickle has a string that does not end");
  const char first = text.front();
  text.remove_prefix(1);
  return first;
}

}  // namespace

std::string take_quoted(std::string_view& text) {
  const char quote_mark = take_char(text);
  if (quote_mark != '\'' && quote_mark != '"') reject("the pickle has a string without quotes");
  std::string bytes;
  for (char c = take_char(text); c != quote_mark; c = take_char(text)) {
    if (c == '\\') {
      c = take_char(text);
      const auto control = std::string_view("nrt").find(c);
      if (control != std::string_view::npos) {
        c = "\n\r\t"[control];
      } else if (c == 'x') {
        c = static_cast<char>(take_hex(text, 2));
      } else if (c != '\\' && c != '\'' && c != '"') {
        reject("the pickle has a string with an escape that Python does not write");
      }
    }
    bytes += c;
  }
  return bytes;
}

std::string from_raw_unicode(std::string_view text) {
  std::string utf8;
  while (!text.empty()) {
    char32_t code_point = static_cast<unsigned char>(take_char(text));
    // Pickle writes a backslash of the text itself as an escape too.
    if (code_point == '\\' && (text.starts_with('u') || text.starts_with('U'))) {
      const std::size_t digits = take_char(text) == 'u' ? 4 : 8;
      code_point = take_hex(text, digits);
    }
    append_utf8(utf8, code_point);
  }
  return utf8;
}

std::string from_decimal(std::string_view digits) {
  if (digits.ends_with('L')) digits.remove_suffix(1);
  const bool is_negative = digits.starts_with('-');
  if (is_negative) digits.remove_prefix(1);
  if (digits.empty() || digits.find_first_not_of("0123456789") != std::string_view::npos)
    reject("the pickle has the integer {}", quote(digits));
  constexpr std::size_t most_digits = 4300;
  if (digits.size() > most_digits)
    fail(ErrorKind::limit, "the pickle has an integer of over {} digits", most_digits);

  // Two's complement arithmetic in bytes enough for any number of this length, and its sign.
  std::string bytes(digits.size() / 2 + 1, '\0');
  for (const char digit : digits) {
    int carry = is_negative ? '0' - digit : digit - '0';
    for (char& byte : bytes) {
      carry += 10 * static_cast<unsigned char>(byte);
      byte = static_cast<char>(carry & 0xff);
      carry >>= 8;
    }
  }
  const auto sign_of = [](char byte) { return (byte & 0x80) != 0 ? '\xff' : '\0'; };
  while (bytes.size() > 1 && bytes.back() == sign_of(bytes[bytes.size() - 2])) bytes.pop_back();
  return bytes;
}

double from_float(std::string_view text) {
  double number = 0;
  const auto [end, error] = std::from_chars(text.begin(), text.end(), number);
  if (error != std::errc() || end != text.end()) reject("the pickle has the float {}", quote(text));
  return number;
}

}  // namespace tenfold::codecs::pickle
