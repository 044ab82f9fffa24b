#pragma once

#include <tenfold/value.h>

#include <cstdint>
#include <string>
#include <string_view>

namespace tenfold::codecs {

/// Objects become maps that keep their order, and any key that comes twice.
Value parse_json(std::string_view text, std::uint64_t max_nesting);

/// UTF-8 text as a JSON string, escaping no more than JSON needs.
std::string json_string(std::string_view text);

}  // namespace tenfold::codecs
