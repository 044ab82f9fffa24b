#pragma once

#include <tenfold/text.h>

#include <cstddef>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

namespace tenfold {

/// Printable, in double quotes, and cut short if it is very long.
std::string quote(std::string_view text);

/// The first few names, quoted, and a count of the rest.
std::string quote_some(std::span<const std::string> names);

/// What follows any white space and byte order mark.
std::string_view first_text(std::string_view head);

std::string lowercase(std::string_view text);
std::string to_hex(std::span<const std::byte> bytes);

/// Nothing unless the text is pairs of hexadecimal digits.
std::optional<std::vector<std::byte>> from_hex(std::string_view text);
bool is_utf8(std::string_view text);
/// Whether UTF-8 text is in Unicode Normalization Form C.
bool is_nfc(std::string_view text);
/// Throws if the number is past the end of Unicode.
void append_utf8(std::string& text, char32_t code_point);
/// Nothing if the text is not UTF-8.
std::optional<std::u32string> to_utf32(std::string_view text);

inline std::string_view as_text(std::span<const std::byte> bytes) {
  return {reinterpret_cast<const char*>(bytes.data()), bytes.size()};
}

inline std::span<const std::byte> bytes_of(std::string_view text) {
  return std::as_bytes(std::span(text));
}

}  // namespace tenfold
