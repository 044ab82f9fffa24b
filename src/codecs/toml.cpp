#include "codecs/toml.h"

#include <fmt/format.h>
#include <fmt/ranges.h>
#include <toml++/toml.h>

#include <algorithm>
#include <set>
#include <sstream>

#include "core/fail.h"
#include "core/text.h"

namespace tenfold::codecs {
namespace {

std::string print(const toml::node& node) {
  // Only basic strings in ASCII: they are the one form that keeps every character as it is.
  std::ostringstream text;
  text << toml::toml_formatter(node, toml::format_flags::none);
  return text.str();
}

Value to_value(const toml::node& node, std::uint64_t depth) {
  if (depth > TOML_MAX_NESTED_VALUES) fail(ErrorKind::limit, "the TOML is nested too deeply");
  if (const auto* table = node.as_table()) {
    Value::Map entries;
    for (const auto& [key, item] : *table)
      entries.emplace_back(key.str(), to_value(item, depth + 1));
    return entries;
  }
  if (const auto* array = node.as_array()) {
    Value::Array items;
    for (const auto& item : *array) items.push_back(to_value(item, depth + 1));
    return items;
  }
  if (const auto* text = node.as_string()) return text->get();
  if (const auto* integer = node.as_integer()) return integer->get();
  if (const auto* number = node.as_floating_point()) return number->get();
  if (const auto* flag = node.as_boolean()) return flag->get();
  return print(node);
}

/// toml++ 3.3 recurses without a limit over the parts of a dotted key, so they are counted first.
void check_key_lengths(std::string_view text) {
  constexpr unsigned most_dots = 16;
  unsigned dots = 0;
  for (std::size_t at = 0; at < text.size();) {
    const char c = text[at];
    if (c == '"' || c == '\'') {
      const std::string end(text.substr(at).starts_with(std::string(3, c)) ? 3 : 1, c);
      for (at += end.size(); at < text.size() && !text.substr(at).starts_with(end); ++at)
        at += c == '"' && text[at] == '\\' ? 1U : 0U;
      // A long string may end with quotes of its own.
      at = end.size() == 3 ? text.find_first_not_of(c, at) : at + 1;
      continue;
    }
    if (c == '\n' || c == '=' || c == ',') dots = 0;
    if (c == '.' && ++dots > most_dots)
      fail(ErrorKind::limit, "a TOML key has over {} dots", most_dots);
    at = c == '#' ? text.find('\n', at) : at + 1;
  }
}

/// toml++ 3.3 leaves some keys bare that need quotes, so it is given only values to print.
std::string print_key(const std::string& key) {
  const bool is_bare =
      !key.empty() && key.find_first_not_of("abcdefghijklmnopqrstuvwxyz_") == std::string::npos;
  return is_bare ? key : print(toml::value(key));
}

std::string print_value(const Value& value);

std::vector<std::string> print_entries(const Value::Map& entries) {
  std::vector<std::string> lines;
  lines.reserve(entries.size());
  for (const auto& [key, item] : entries)
    lines.push_back(print_key(key.as_string()) + " = " + print_value(item));
  return lines;
}

std::string print_value(const Value& value) {
  std::vector<std::string> items;
  switch (value.kind()) {
    case Value::Kind::boolean:
      return print(toml::value(value.as_bool()));
    case Value::Kind::integer:
      return print(toml::value(value.as_int()));
    case Value::Kind::floating:
      return print(toml::value(value.as_double()));
    case Value::Kind::array:
      std::ranges::transform(value.as_array(), std::back_inserter(items), print_value);
      return fmt::format("[{}]", fmt::join(items, ", "));
    case Value::Kind::map:
      return fmt::format("{{{}}}", fmt::join(print_entries(value.as_map()), ", "));
    default:
      return print(toml::value(value.as_string()));
  }
}

}  // namespace

Attributes parse_toml(std::string_view text, std::string_view what) {
  check_key_lengths(text);
  try {
    std::vector<Attributes::Entry> entries;
    for (const auto& [key, node] : toml::parse(text))
      entries.emplace_back(key.str(), to_value(node, 1));
    return Attributes(std::move(entries));
  } catch (const toml::parse_error& error) {
    reject("{} is not valid TOML, at line {}: {}", what, error.source().begin.line,
           error.description());
  }
}

bool fits_toml(const Value& value) {
  switch (value.kind()) {
    case Value::Kind::null:
    case Value::Kind::bytes:
      return false;
    case Value::Kind::integer:
      return value.as_double() < 0 || std::in_range<std::int64_t>(value.as_uint());
    case Value::Kind::string:
      return is_utf8(value.as_string());
    case Value::Kind::array:
      return std::ranges::all_of(value.as_array(), fits_toml);
    case Value::Kind::map:
      return std::ranges::all_of(
          value.as_map(), [keys = std::set<std::string_view>()](const auto& entry) mutable {
            return entry.first.kind() == Value::Kind::string && fits_toml(entry.first) &&
                   keys.insert(entry.first.as_string()).second && fits_toml(entry.second);
          });
    default:
      return true;
  }
}

std::string to_toml(const Attributes& table) {
  const auto is_table = [](const Value& item) { return item.kind() == Value::Kind::map; };
  std::string plain;
  std::string sections;
  const auto add_section = [&](const std::string& head, const Value& content) {
    sections += fmt::format("\n{}\n{}\n", head, fmt::join(print_entries(content.as_map()), "\n"));
  };
  for (const auto& [key, value] : table) {
    if (is_table(value)) {
      add_section('[' + print_key(key) + ']', value);
    } else if (value.kind() == Value::Kind::array && !value.as_array().empty() &&
               std::ranges::all_of(value.as_array(), is_table)) {
      for (const Value& item : value.as_array()) add_section("[[" + print_key(key) + "]]", item);
    } else {
      plain += print_entries({{key, value}})[0] + '\n';
    }
  }
  return plain + sections;
}

}  // namespace tenfold::codecs
