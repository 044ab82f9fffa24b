#include "codecs/toml.h"

#include <toml++/toml.h>

#include <algorithm>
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

/// toml++ has no node that can be of any kind, so each value is built at the end of an array.
void append(toml::array& out, const Value& value) {
  toml::array items;
  toml::table table;
  switch (value.kind()) {
    case Value::Kind::boolean:
      out.push_back(value.as_bool());
      break;
    case Value::Kind::integer:
      out.push_back(value.as_int());
      break;
    case Value::Kind::floating:
      out.push_back(value.as_double());
      break;
    case Value::Kind::array:
      for (const Value& item : value.as_array()) append(items, item);
      out.push_back(std::move(items));
      break;
    case Value::Kind::map:
      for (const auto& [key, item] : value.as_map()) {
        append(items, item);
        table.insert(key.as_string(), std::move(items.back()));
      }
      out.push_back(std::move(table));
      break;
    default:
      out.push_back(value.as_string());
  }
}

}  // namespace

Attributes parse_toml(std::string_view text, std::string_view what) {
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
      return std::ranges::all_of(value.as_map(), [](const auto& entry) {
        return entry.first.kind() == Value::Kind::string && fits_toml(entry.first) &&
               fits_toml(entry.second);
      });
    default:
      return true;
  }
}

std::string to_toml(const Attributes& table) {
  toml::array holder;
  append(holder, Value::Map(table.begin(), table.end()));
  return print(holder[0]) + '\n';
}

}  // namespace tenfold::codecs
