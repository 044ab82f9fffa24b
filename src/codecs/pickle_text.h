/// The numbers and strings of pickle's protocol 0, which writes them as lines of text.
#pragma once

#include <string>
#include <string_view>

namespace tenfold::codecs::pickle {

/// Takes a Python string literal, with its quotes, off the front of `text`, and returns its bytes.
std::string take_quoted(std::string_view& text);

/// Decodes Python's raw-unicode-escape to UTF-8.
std::string from_raw_unicode(std::string_view text);

/// Returns a decimal integer in as few bytes of little-endian two's complement as hold it. Like
/// Python, it refuses more than 4300 digits.
std::string from_decimal(std::string_view digits);

/// Parses a float as Python's `repr` writes it.
double from_float(std::string_view text);

}  // namespace tenfold::codecs::pickle
