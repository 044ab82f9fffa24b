#pragma once

#include <tenfold/value.h>

#include <string>
#include <string_view>

namespace tenfold::codecs {

/// Parses a TOML document. Keys come sorted, and dates and times become text. Rejects invalid TOML,
/// and calls the document `what` in the error.
Attributes parse_toml(std::string_view text, std::string_view what);

/// Whether TOML can hold the value. It has no null, bytes, integers past int64 or text that is not
/// UTF-8, and a map's keys must be distinct strings.
bool fits_toml(const Value& value);
/// Returns the table as a TOML document. `fits_toml` must be true of every value.
std::string to_toml(const Attributes& table);

}  // namespace tenfold::codecs
