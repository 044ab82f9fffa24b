#include <tenfold/value.h>

#include <algorithm>
#include <array>
#include <bit>
#include <unordered_set>

#include "core/fail.h"
#include "core/text.h"

namespace tenfold {
namespace {

template <class T, class Variant>
const T& expect(const Variant& data, std::string_view what) {
  if (const auto* held = std::get_if<T>(&data)) return *held;
  fail(ErrorKind::invalid_argument, "the value is not {}", what);
}

}  // namespace

Value::Value(Array items, std::optional<DType> element_type)
    : data_(std::make_shared<const Array>(std::move(items))), dtype_(element_type) {}

Value::Value(Map entries) : data_(std::make_shared<const Map>(std::move(entries))) {}

Value::Kind Value::kind() const {
  using enum Kind;
  static constexpr std::array kinds{null,   boolean, integer, integer, floating,
                                    string, bytes,   array,   map};
  return kinds.at(data_.index());
}

bool Value::as_bool() const { return expect<bool>(data_, "a boolean"); }

std::int64_t Value::as_int() const {
  const auto* number = std::get_if<std::uint64_t>(&data_);
  if (number != nullptr && std::in_range<std::int64_t>(*number)) {
    return static_cast<std::int64_t>(*number);
  }
  return expect<std::int64_t>(data_, "an integer that fits int64");
}

std::uint64_t Value::as_uint() const {
  const auto* number = std::get_if<std::int64_t>(&data_);
  if (number != nullptr && *number >= 0) return static_cast<std::uint64_t>(*number);
  return expect<std::uint64_t>(data_, "an integer of zero or more");
}

double Value::as_double() const {
  if (const auto* number = std::get_if<std::int64_t>(&data_)) return static_cast<double>(*number);
  if (const auto* number = std::get_if<std::uint64_t>(&data_)) return static_cast<double>(*number);
  return expect<double>(data_, "a number");
}

const std::string& Value::as_string() const { return expect<std::string>(data_, "a string"); }

const Value::Bytes& Value::as_bytes() const { return expect<Bytes>(data_, "bytes"); }

const Value::Array& Value::as_array() const {
  return *expect<std::shared_ptr<const Array>>(data_, "an array");
}

const Value::Map& Value::as_map() const {
  return *expect<std::shared_ptr<const Map>>(data_, "a map");
}

bool Value::operator==(const Value& other) const {
  if (kind() != other.kind() || dtype_ != other.dtype_) return false;
  if (kind() == Kind::array) return as_array() == other.as_array();
  if (kind() == Kind::map) return as_map() == other.as_map();
  if (kind() == Kind::floating) {
    return std::bit_cast<std::uint64_t>(as_double()) ==
           std::bit_cast<std::uint64_t>(other.as_double());
  }
  return data_ == other.data_;
}

Attributes::Attributes(std::vector<Entry> entries) : entries_(std::move(entries)) {
  std::unordered_set<std::string_view> keys;
  for (const auto& [key, value] : entries_) {
    if (!keys.insert(key).second) {
      fail(ErrorKind::invalid_argument, "the metadata key {} comes twice", quote(key));
    }
  }
}

const Value* Attributes::find(std::string_view key) const {
  const auto entry = std::ranges::find(entries_, key, &Entry::first);
  return entry == entries_.end() ? nullptr : &entry->second;
}

const Value& Attributes::at(std::string_view key) const {
  if (const auto* value = find(key)) return *value;
  fail(ErrorKind::invalid_argument, "there is no key {}", quote(key));
}

void Attributes::set(std::string key, Value value) {
  const auto entry = std::ranges::find(entries_, key, &Entry::first);
  if (entry == entries_.end()) {
    entries_.emplace_back(std::move(key), std::move(value));
  } else {
    entry->second = std::move(value);
  }
}

bool Attributes::erase(std::string_view key) {
  return std::erase_if(entries_, [&](const Entry& entry) { return entry.first == key; }) != 0;
}

}  // namespace tenfold
