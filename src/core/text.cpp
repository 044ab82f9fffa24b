#include "core/text.h"

#include <fmt/format.h>
#include <fmt/ranges.h>
#include <utf8proc.h>

#include <algorithm>
#include <array>
#include <charconv>
#include <cmath>
#include <cstdlib>
#include <memory>

#include "core/fail.h"

namespace tenfold {
namespace {

bool is_ascii(std::string_view text) {
  return std::ranges::all_of(text, [](unsigned char c) { return c < 0x80; });
}

const utf8proc_uint8_t* units(std::string_view text) {
  return reinterpret_cast<const utf8proc_uint8_t*>(text.data());
}

/// Takes one character off the front. For a byte that is not UTF-8, takes it and gives -1.
utf8proc_int32_t take_character(std::string_view& text) {
  utf8proc_int32_t code_point = -1;
  const auto length = utf8proc_iterate(units(text), std::ssize(text), &code_point);
  text.remove_prefix(length > 0 ? static_cast<std::size_t>(length) : 1);
  return length > 0 ? code_point : -1;
}

bool steers_terminal(utf8proc_int32_t code_point) {
  const auto category = utf8proc_category(code_point);
  return category == UTF8PROC_CATEGORY_CC || category == UTF8PROC_CATEGORY_CF ||
         category == UTF8PROC_CATEGORY_ZL || category == UTF8PROC_CATEGORY_ZP;
}

constexpr std::string_view size_prefixes = "kMGTPE";

}  // namespace

std::string printable(std::string_view text) {
  std::string result;
  while (!text.empty()) {
    const char* start = text.data();
    const auto code_point = take_character(text);
    if (code_point >= 0 && !steers_terminal(code_point)) {
      result.append(start, text.data());
    } else if (code_point < 0x80) {
      result += fmt::format("\\x{:02x}", static_cast<unsigned char>(*start));
    } else {
      result += fmt::format("\\u{{{:x}}}", code_point);
    }
  }
  return result;
}

std::string quote(std::string_view text) {
  constexpr std::size_t longest = 200;
  return fmt::format("\"{}{}\"", printable(text.substr(0, longest)),
                     text.size() > longest ? "..." : "");
}

std::string quote_some(std::span<const std::string> names) {
  const std::size_t shown = std::min<std::size_t>(names.size(), 5);
  std::string result;
  for (const auto& name : names.first(shown)) result += (result.empty() ? "" : ", ") + quote(name);
  if (shown < names.size()) result += fmt::format(" and {} more", names.size() - shown);
  return result;
}

std::string_view first_text(std::string_view head) {
  return head.substr(std::min(head.find_first_not_of(" \t\r\n\xef\xbb\xbf"), head.size()));
}

std::string lowercase(std::string_view text) {
  std::string result(text);
  for (char& c : result) c = c >= 'A' && c <= 'Z' ? static_cast<char>(c - 'A' + 'a') : c;
  return result;
}

std::string to_hex(std::span<const std::byte> bytes) {
  const std::span numbers(reinterpret_cast<const unsigned char*>(bytes.data()), bytes.size());
  return fmt::format("{:02x}", fmt::join(numbers, ""));
}

std::optional<std::vector<std::byte>> from_hex(std::string_view text) {
  if (text.size() % 2 != 0) return std::nullopt;
  std::vector<std::byte> bytes;
  for (const char* at = text.begin(); at != text.end(); at += 2) {
    std::uint8_t byte = 0;
    if (std::from_chars(at, at + 2, byte, 16).ptr != at + 2) return std::nullopt;
    bytes.push_back(std::byte{byte});
  }
  return bytes;
}

bool is_utf8(std::string_view text) {
  if (is_ascii(text)) return true;
  while (!text.empty()) {
    if (take_character(text) < 0) return false;
  }
  return true;
}

bool is_nfc(std::string_view text) {
  if (is_ascii(text)) return true;
  utf8proc_uint8_t* composed = nullptr;
  const auto length = utf8proc_map(units(text), std::ssize(text), &composed,
                                   utf8proc_option_t(UTF8PROC_STABLE | UTF8PROC_COMPOSE));
  const std::unique_ptr<utf8proc_uint8_t, decltype(&std::free)> owner(composed, std::free);
  return length == std::ssize(text) && std::equal(composed, composed + length, units(text));
}

void append_utf8(std::string& text, char32_t code_point) {
  if (code_point > 0x10FFFF) reject("{:#x} is not a Unicode character", std::uint32_t{code_point});
  std::array<utf8proc_uint8_t, 4> encoded{};
  const auto length =
      utf8proc_encode_char(static_cast<utf8proc_int32_t>(code_point), encoded.data());
  text.append(encoded.begin(), encoded.begin() + length);
}

std::optional<std::u32string> to_utf32(std::string_view text) {
  std::u32string result;
  while (!text.empty()) {
    const auto code_point = take_character(text);
    if (code_point < 0) return std::nullopt;
    result.push_back(static_cast<char32_t>(code_point));
  }
  return result;
}

std::string format_size(std::uint64_t bytes) {
  if (bytes < 1000) return fmt::format("{} B", bytes);
  double scaled = static_cast<double>(bytes) / 1000;
  std::size_t prefix = 0;
  for (; scaled >= 999.95; scaled /= 1000) ++prefix;
  return fmt::format("{:.1f} {}B", scaled, size_prefixes[prefix]);
}

std::uint64_t parse_size(std::string_view text) {
  double number = 0;
  const auto [rest, status] = std::from_chars(text.begin(), text.end(), number);
  std::string unit = lowercase({rest, text.end()});
  std::erase(unit, ' ');
  if (unit.ends_with('b')) unit.pop_back();
  if (const auto power = lowercase(size_prefixes).find(unit[0]); power != std::string::npos) {
    const bool binary = unit.substr(1) == "i";
    number *= std::pow(binary ? 1024.0 : 1000.0, static_cast<double>(power + 1));
    unit.erase(0, binary ? 2 : 1);
  }
  if (status != std::errc() || !unit.empty() || !(number >= 0 && number < 0x1p63)) {
    fail(ErrorKind::invalid_argument, "{} is not a size; write one such as 4096, 500MB or 2GiB",
         quote(text));
  }
  return static_cast<std::uint64_t>(std::llround(number));
}

}  // namespace tenfold
