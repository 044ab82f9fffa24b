/// The JSON files that describe a model, in the folder that its weights are in.
#pragma once

#include <tenfold/archive.h>
#include <tenfold/value.h>

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "stores/store.h"

namespace tenfold {

/// Where an archive was opened.
struct Origin {
  stores::StorePtr folder;
};

/// A JSON object from a file, or one inside it. Errors name the file.
class Config {
 public:
  /// An empty one.
  Config() = default;
  Config(Value object, std::string file) : object_(std::move(object)), file_(std::move(file)) {}

  /// Nothing if there is no such file. Throws if it is no JSON object, or has over 64 MiB.
  static std::optional<Config> read(const stores::Store& folder, const std::string& name);

  const Value::Map& fields() const { return object_.as_map(); }
  const std::string& file() const { return file_; }
  bool empty() const { return fields().empty(); }

  /// Null if the key is absent or its value is null.
  const Value* find(std::string_view key) const;
  /// These give the default for such a key, and throw for a value of another kind.
  Config section(std::string_view key) const;
  std::string text(std::string_view key, std::string_view otherwise = "") const;
  std::int64_t integer(std::string_view key, std::int64_t otherwise) const;
  double number(std::string_view key, double otherwise) const;
  bool flag(std::string_view key, bool otherwise) const;
  std::vector<std::uint64_t> lengths(std::string_view key) const;
  Value::Array list(std::string_view key) const;
  std::vector<Config> sections(std::string_view key) const;

  /// A copy in which the key has this value, in its place or else at the end. Nothing removes it.
  Config with(std::string_view key, const std::optional<Value>& value) const;
  const Value& value() const { return object_; }

 private:
  const Value* find_as(std::string_view key, Value::Kind kind, std::string_view description) const;

  Value object_ = Value::Map();
  std::string file_;
};

}  // namespace tenfold
