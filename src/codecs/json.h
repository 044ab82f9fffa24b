#pragma once

#include <tenfold/value.h>

#include <cstdint>
#include <string>
#include <string_view>

namespace tenfold::codecs {

/// Parses a JSON document. An object becomes a map that keeps its order and any repeated keys.
/// Rejects invalid JSON, and throws `ErrorKind::limit` for nesting deeper than `max_nesting`.
Value parse_json(std::string_view text, std::uint64_t max_nesting);

/// UTF-8 text as a JSON string, escaping no more than JSON needs.
std::string json_string(std::string_view text);

}  // namespace tenfold::codecs
