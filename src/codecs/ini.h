/// The INI files of AWS's tools.
#pragma once

#include <map>
#include <string>
#include <string_view>

namespace tenfold::codecs {

using IniSection = std::map<std::string, std::string, std::less<>>;

/// The sections by name. Keys are in lowercase. A key that is indented under another comes as
/// "outer.inner". Lines that are neither a section nor a key are passed over.
std::map<std::string, IniSection, std::less<>> parse_ini(std::string_view text);

}  // namespace tenfold::codecs
