#include "core/value.h"

#include <algorithm>
#include <array>
#include <atomic>
#include <bit>
#include <cmath>
#include <limits>
#include <mutex>
#include <unordered_set>

#include "core/fail.h"
#include "core/fork.h"
#include "core/text.h"

namespace tenfold {
namespace {

/// The same number as a `T`, if that holds it exactly.
template <class T, class From>
std::optional<Value> exactly_as(From number) {
  if constexpr (std::integral<T>) {
    if (!std::in_range<T>(number)) return std::nullopt;
  } else if constexpr (std::integral<From>) {
    // The largest integers round up to one that `From` does not hold.
    const auto rounded = static_cast<T>(number);
    if (rounded >= static_cast<T>(std::numeric_limits<From>::max()) ||
        static_cast<From>(rounded) != number)
      return std::nullopt;
  } else if (std::isfinite(number) && (std::abs(number) > std::numeric_limits<T>::max() ||
                                       static_cast<T>(number) != number)) {
    return std::nullopt;
  }
  return static_cast<T>(number);
}

template <class T>
std::optional<Value> as_number(const Value& value) {
  if (value.kind() == Value::Kind::integer)
    return value.as_double() < 0 ? exactly_as<T>(value.as_int()) : exactly_as<T>(value.as_uint());
  if constexpr (std::floating_point<T>) {
    if (value.kind() == Value::Kind::floating) return exactly_as<T>(value.as_double());
  }
  return std::nullopt;
}

template <class... Types>
std::optional<Value> as_one_of(const Value& value, DType dtype) {
  std::optional<Value> result;
  ((dtype == dtype_of<Types>() ? void(result = as_number<Types>(value)) : void()), ...);
  return result;
}

}  // namespace

void Value::refuse(std::string_view expected) const {
  fail(ErrorKind::invalid_argument, "the value{} is not {}", key_ ? " of " + quote(*key_) : "",
       expected);
}

void Value::refuse_item(std::size_t index, const Error& cause) const {
  fail(ErrorKind::invalid_argument, "item {}{}: {}", index, key_ ? " of " + quote(*key_) : "",
       cause.message());
}

template <class T>
const T& Value::expect(std::string_view expected) const {
  if (const auto* held = std::get_if<T>(&data_)) return *held;
  refuse(expected);
}

float Value::as_float() const {
  const double number = as_double();
  if (std::isfinite(number) && std::abs(number) > std::numeric_limits<float>::max())
    refuse("a number that fits float32");
  return static_cast<float>(number);
}

Attributes Value::as_attributes() const { return fields_of(*this); }

std::optional<Value> Value::with_type(DType dtype) const {
  if (kind() == Kind::array) {
    Array items;
    items.reserve(as_array().size());
    for (const Value& item : as_array()) {
      auto typed = item.with_type(dtype);
      if (!typed) return std::nullopt;
      items.push_back(*std::move(typed));
    }
    const bool is_nested = std::ranges::count(items, Kind::array, &Value::kind) != 0;
    return Value(std::move(items), is_nested ? std::nullopt : std::optional(dtype));
  }
  if (dtype == dtype_) return *this;
  if (dtype == DType::string && kind() == Kind::bytes) return as_text(as_bytes());
  return as_one_of<std::int8_t, std::int16_t, std::int32_t, std::int64_t, std::uint8_t,
                   std::uint16_t, std::uint32_t, std::uint64_t, float, double>(*this, dtype);
}

struct Value::Items {
  Array items;
  std::function<Array()> make;
  ForkSafeMutex mutex;
  std::atomic<bool> is_made = true;
};

Value::Value(Array items, std::optional<DType> element_type)
    : data_(std::make_shared<Items>()), dtype_(element_type) {
  std::get<std::shared_ptr<Items>>(data_)->items = std::move(items);
}

Value deferred_array(std::function<Value::Array()> make, std::optional<DType> element_type) {
  Value value(Value::Array(), element_type);
  Value::Items& held = *std::get<std::shared_ptr<Value::Items>>(value.data_);
  held.make = std::move(make);
  held.is_made = false;
  return value;
}

Attributes fields_of(const Value& map) {
  std::vector<Attributes::Entry> entries;
  for (const auto& [key, value] : map.as_map()) entries.emplace_back(key.as_string(), value);
  return Attributes(std::move(entries));
}

Value::Value(Map entries) : data_(std::make_shared<const Map>(std::move(entries))) {}

Value::Kind Value::kind() const {
  using enum Kind;
  static constexpr std::array kinds{null,   boolean, integer, integer, floating,
                                    string, bytes,   array,   map};
  return kinds.at(data_.index());
}

bool Value::as_bool() const { return expect<bool>("a boolean"); }

std::int64_t Value::as_int() const {
  const auto* number = std::get_if<std::uint64_t>(&data_);
  if (number != nullptr && std::in_range<std::int64_t>(*number)) {
    return static_cast<std::int64_t>(*number);
  }
  return expect<std::int64_t>("an integer that fits int64");
}

std::uint64_t Value::as_uint() const {
  const auto* number = std::get_if<std::int64_t>(&data_);
  if (number != nullptr && *number >= 0) return static_cast<std::uint64_t>(*number);
  return expect<std::uint64_t>("an integer of zero or more");
}

double Value::as_double() const {
  if (const auto* number = std::get_if<std::int64_t>(&data_)) return static_cast<double>(*number);
  if (const auto* number = std::get_if<std::uint64_t>(&data_)) return static_cast<double>(*number);
  return expect<double>("a number");
}

const std::string& Value::as_string() const { return expect<std::string>("a string"); }

const Value::Bytes& Value::as_bytes() const { return expect<Bytes>("bytes"); }

const Value::Array& Value::as_array() const {
  Items& held = *expect<std::shared_ptr<Items>>("an array");
  if (!held.is_made) {
    // `make` runs outside the lock, since it may wait for another lock, such as Python's GIL.
    Array items = held.make();
    const std::scoped_lock lock(held.mutex);
    if (!held.is_made) held.items = std::move(items);
    held.is_made = true;
  }
  return held.items;
}

const Value::Map& Value::as_map() const { return *expect<std::shared_ptr<const Map>>("a map"); }

bool Value::operator==(const Value& other) const {
  if (kind() != other.kind() || dtype_ != other.dtype_) return false;
  if (kind() == Kind::array) return data_ == other.data_ || as_array() == other.as_array();
  if (kind() == Kind::map) return as_map() == other.as_map();
  if (kind() == Kind::floating) {
    return std::bit_cast<std::uint64_t>(as_double()) ==
           std::bit_cast<std::uint64_t>(other.as_double());
  }
  return data_ == other.data_;
}

Attributes::Attributes(std::vector<Entry> entries) : entries_(std::move(entries)) {
  std::unordered_set<std::string_view> keys;
  for (auto& [key, value] : entries_) {
    value.key_ = std::make_shared<const std::string>(key);
    if (!keys.insert(key).second) {
      fail(ErrorKind::invalid_argument, "the metadata key {} comes twice", quote(key));
    }
  }
  update_positions();
}

void Attributes::update_positions() {
  constexpr std::size_t most_searched = 64;
  for (std::size_t i = positions_.size(); (size() > most_searched || i != 0) && i < size(); ++i)
    positions_.emplace(entries_[i].first, i);
}

std::size_t Attributes::position_of(std::string_view key) const {
  if (positions_.empty())
    return static_cast<std::size_t>(std::ranges::find(entries_, key, &Entry::first) -
                                    entries_.begin());
  const auto found = positions_.find(key);
  return found != positions_.end() ? found->second : size();
}

const Value* Attributes::find(std::string_view key) const {
  const std::size_t position = position_of(key);
  return position < size() ? &entries_[position].second : nullptr;
}

const Value& Attributes::at(std::string_view key) const {
  if (const auto* value = find(key)) return *value;
  fail(ErrorKind::invalid_argument, "there is no key {}", quote(key));
}

void Attributes::set(std::string key, Value value) {
  value.key_ = std::make_shared<const std::string>(key);
  if (const std::size_t position = position_of(key); position < size()) {
    entries_[position].second = std::move(value);
    return;
  }
  entries_.emplace_back(std::move(key), std::move(value));
  update_positions();
}

bool Attributes::erase(std::string_view key) {
  const std::size_t position = position_of(key);
  if (position == size()) return false;
  positions_.erase(entries_[position].first);
  for (auto& [other, place] : positions_) place -= place > position ? 1 : 0;
  entries_.erase(entries_.begin() + static_cast<std::ptrdiff_t>(position));
  return true;
}

}  // namespace tenfold
