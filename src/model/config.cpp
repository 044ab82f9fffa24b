#include "model/config.h"

#include <tenfold/open.h>

#include <algorithm>
#include <ranges>

#include "codecs/python_json.h"
#include "core/fail.h"
#include "core/text.h"
#include "io/source.h"

namespace tenfold {

std::optional<Config> Config::read(const stores::Store& folder, const std::string& name) {
  if (!folder.holds(name)) return std::nullopt;
  const SourcePtr source = folder.open(name);
  return in_file(source->name(), [&] {
    constexpr std::uint64_t most_bytes = 64 << 20;
    if (source->size() > most_bytes)
      fail(ErrorKind::limit, "it has {} bytes; the limit is {}", source->size(), most_bytes);
    Value object = codecs::parse_python_json(
        first_text(as_text(io::fetch(*source, 0, source->size()).bytes())));
    if (object.kind() != Value::Kind::map) reject("it is not a JSON object");
    return Config(std::move(object), source->name());
  });
}

Attributes config_of(const Archive& archive, const std::string& file) {
  const auto& origin = origin_of(archive);
  const auto config = origin && origin->folder ? Config::read(*origin->folder, file) : std::nullopt;
  if (!config) fail(ErrorKind::file_not_found, "there is no {} beside the tensors", quote(file));
  Attributes fields;
  for (const auto& [key, value] : config->fields()) fields.set(key.as_string(), value);
  return fields;
}

const Value* Config::find(std::string_view key) const {
  // Of a key that comes twice, Python keeps the last.
  for (const auto& [name, value] : std::views::reverse(fields())) {
    if (name.as_string() == key) return value.kind() != Value::Kind::null ? &value : nullptr;
  }
  return nullptr;
}

const Value* Config::find_as(std::string_view key, Value::Kind kind,
                             std::string_view description) const {
  const Value* value = find(key);
  if (value != nullptr && value->kind() != kind)
    throw make_error(ErrorKind::invalid_file, "its {} is not {}", quote(key), description)
        .in_file(file_);
  return value;
}

Config Config::section(std::string_view key) const {
  const Value* value = find_as(key, Value::Kind::map, "an object");
  return {value != nullptr ? *value : Value::Map(), file_};
}

std::string Config::text(std::string_view key, std::string_view otherwise) const {
  const Value* value = find_as(key, Value::Kind::string, "text");
  return value != nullptr ? value->as_string() : std::string(otherwise);
}

std::int64_t Config::integer(std::string_view key, std::int64_t otherwise) const {
  const Value* value = find_as(key, Value::Kind::integer, "an integer");
  return value != nullptr ? value->as_int() : otherwise;
}

double Config::number(std::string_view key, double otherwise) const {
  const Value* value = find(key);
  if (value == nullptr) return otherwise;
  return (value->kind() == Value::Kind::integer ? value
                                                : find_as(key, Value::Kind::floating, "a number"))
      ->as_double();
}

bool Config::flag(std::string_view key, bool otherwise) const {
  const Value* value = find_as(key, Value::Kind::boolean, "true or false");
  return value != nullptr ? value->as_bool() : otherwise;
}

std::vector<std::uint64_t> Config::lengths(std::string_view key) const {
  std::vector<std::uint64_t> numbers;
  for (const Value& item : list(key)) {
    if (item.kind() != Value::Kind::integer || item.as_int() < 0)
      throw make_error(ErrorKind::invalid_file, "its {} is not a list of lengths", quote(key))
          .in_file(file_);
    numbers.push_back(item.as_uint());
  }
  return numbers;
}

Value::Array Config::list(std::string_view key) const {
  const Value* value = find_as(key, Value::Kind::array, "a list");
  return value != nullptr ? value->as_array() : Value::Array();
}

std::vector<Config> Config::sections(std::string_view key) const {
  std::vector<Config> objects;
  for (Value& item : list(key)) {
    if (item.kind() != Value::Kind::map)
      throw make_error(ErrorKind::invalid_file, "its {} is not a list of objects", quote(key))
          .in_file(file_);
    objects.emplace_back(std::move(item), file_);
  }
  return objects;
}

Config Config::with(std::string_view key, const std::optional<Value>& value) const {
  Value::Map changed;
  bool is_there = false;
  for (const auto& [name, old] : fields()) {
    const bool is_key = name.as_string() == key;
    is_there |= is_key;
    if (!is_key || value) changed.emplace_back(name, is_key ? *value : old);
  }
  if (value && !is_there) changed.emplace_back(key, *value);
  return {std::move(changed), file_};
}

}  // namespace tenfold
