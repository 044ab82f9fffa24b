/// JSON as Python's `json` module writes it, which is what a model's config files are. It may have
/// NaN, Infinity and integers of any size. Those are kept as marked strings, and written back as
/// they were.
#pragma once

#include <tenfold/value.h>

#include <string>
#include <string_view>

namespace tenfold::codecs {

Value parse_python_json(std::string_view text);
/// The same value with numbers for its marked strings. An integer beyond 64 bits becomes its
/// digits.
Value with_numbers(const Value& value);
/// Indented by two spaces, with a line break at the end.
std::string to_python_json(const Value& value);

}  // namespace tenfold::codecs
