#pragma once

#include <tenfold/value.h>

#include <string>
#include <string_view>

namespace tenfold::codecs {

/// Keys come sorted, and dates and times as text. `what` names the document in errors.
Attributes parse_toml(std::string_view text, std::string_view what);

/// TOML has no null, bytes, integers past int64, or text that is not UTF-8.
bool fits_toml(const Value& value);
/// Every value must fit.
std::string to_toml(const Attributes& table);

}  // namespace tenfold::codecs
