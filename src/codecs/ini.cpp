#include "codecs/ini.h"

#include <algorithm>

#include "core/text.h"

namespace tenfold::codecs {
namespace {

std::string_view without_blanks(std::string_view text) {
  text.remove_prefix(std::min(text.size(), text.find_first_not_of(" \t")));
  return text.substr(0, text.find_last_not_of(" \t\r") + 1);
}

}  // namespace

std::map<std::string, IniSection, std::less<>> parse_ini(std::string_view text) {
  std::map<std::string, IniSection, std::less<>> sections;
  IniSection* section = nullptr;
  std::string outer_key;
  std::size_t outer_indent = 0;
  while (!text.empty()) {
    const std::string_view raw = text.substr(0, text.find('\n'));
    text.remove_prefix(std::min(text.size(), raw.size() + 1));
    const std::string_view line = without_blanks(raw);
    if (line.starts_with('[')) {
      section = &sections[std::string(without_blanks(line.substr(1, line.rfind(']') - 1)))];
      outer_key.clear();
      continue;
    }
    const std::size_t mark = line.find_first_of("=:");
    if (section == nullptr || mark == std::string_view::npos || line[0] == '#' || line[0] == ';')
      continue;
    const std::size_t indent = raw.find_first_not_of(" \t");
    std::string key = lowercase(without_blanks(line.substr(0, mark)));
    if (!outer_key.empty() && indent > outer_indent) {
      key.insert(0, outer_key + '.');
    } else {
      // Real keys are short, and a long one would be copied for each line below it.
      outer_key = key.substr(0, 64);
      outer_indent = indent;
    }
    (*section)[key] = without_blanks(line.substr(mark + 1));
  }
  return sections;
}

}  // namespace tenfold::codecs
