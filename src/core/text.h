#pragma once

#include <tenfold/text.h>

#include <cstddef>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

namespace tenfold {

/// Returns the text for use in a message: printable, in double quotes, and cut after 200 bytes.
std::string quote(std::string_view text);

/// The first few names, quoted, and a count of the rest.
std::string quote_some(std::span<const std::string> names);

/// Returns `head` without any leading white space or UTF-8 byte order mark.
std::string_view first_text(std::string_view head);

/// Lowers ASCII letters only, whatever the locale.
std::string lowercase(std::string_view text);
/// Returns two lowercase hexadecimal digits for each byte.
std::string to_hex(std::span<const std::byte> bytes);

/// Decodes pairs of hexadecimal digits. Returns nullopt for any other text.
std::optional<std::vector<std::byte>> from_hex(std::string_view text);
bool is_utf8(std::string_view text);
/// Whether UTF-8 text is in Unicode Normalization Form C.
bool is_nfc(std::string_view text);
/// Appends one code point as UTF-8. Throws if it is above U+10FFFF.
void append_utf8(std::string& text, char32_t code_point);
/// Decodes UTF-8 into code points. Returns nullopt if the text is not UTF-8.
std::optional<std::u32string> to_utf32(std::string_view text);

inline std::string_view as_text(std::span<const std::byte> bytes) {
  return {reinterpret_cast<const char*>(bytes.data()), bytes.size()};
}

inline std::span<const std::byte> bytes_of(std::string_view text) {
  return std::as_bytes(std::span(text));
}

}  // namespace tenfold
