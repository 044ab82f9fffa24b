#pragma once

#include <tenfold/dtype.h>
#include <tenfold/error.h>
#include <tenfold/export.h>

#include <concepts>
#include <cstddef>
#include <cstdint>
#include <functional>
#include <initializer_list>
#include <map>
#include <memory>
#include <optional>
#include <string>
#include <string_view>
#include <utility>
#include <variant>
#include <vector>

namespace tenfold {

class Attributes;

/// An immutable metadata value. Numbers remember their width, and arrays their element type.
/// Each `as_` function throws if the value is of another kind or does not fit. For a value
/// from `Attributes`, the error names its key.
class TENFOLD_API Value {
 public:
  enum class Kind : std::uint8_t { null, boolean, integer, floating, string, bytes, array, map };
  using Bytes = std::vector<std::byte>;
  using Array = std::vector<Value>;
  using Map = std::vector<std::pair<Value, Value>>;

  Value() = default;
  template <class T>
    requires std::is_arithmetic_v<T>
  Value(T number) : dtype_(dtype_of<T>()) {
    if constexpr (std::same_as<T, bool>) {
      data_ = number;
    } else if constexpr (std::floating_point<T>) {
      data_ = double{number};
    } else if constexpr (std::signed_integral<T>) {
      data_ = std::int64_t{number};
    } else {
      data_ = std::uint64_t{number};
    }
  }
  Value(std::string text) : data_(std::move(text)), dtype_(DType::string) {}
  Value(std::string_view text) : Value(std::string(text)) {}
  Value(const char* text) : Value(std::string(text)) {}
  Value(Bytes bytes) : data_(std::move(bytes)) {}
  Value(Array items, std::optional<DType> element_type = {});
  Value(Map entries);

  Kind kind() const;
  /// The type of a boolean, number or string; for an array, the declared type of its elements.
  std::optional<DType> dtype() const { return dtype_; }

  bool as_bool() const;
  std::int64_t as_int() const;
  std::uint64_t as_uint() const;
  double as_double() const;
  const std::string& as_string() const;
  const Bytes& as_bytes() const;
  const Array& as_array() const;
  const Map& as_map() const;
  /// As a bool, a number, a `std::string`, the `Attributes` of a map, or a `std::vector` of any of
  /// these. An integer must fit, and a number that is asked for as a float is rounded.
  template <class T>
  T as() const;

  /// The same number, boolean or text as this type, or an array with each element so; nothing if
  /// that would change it. Bytes may become a string.
  std::optional<Value> with_type(DType dtype) const;

  /// Equal in value and in type.
  bool operator==(const Value& other) const;

 private:
  struct Items;
  friend class Attributes;
  [[noreturn]] void refuse(std::string_view expected) const;
  [[noreturn]] void refuse_item(std::size_t index, const Error& cause) const;
  template <class T>
  const T& expect(std::string_view expected) const;
  float as_float() const;
  Attributes as_attributes() const;
  friend Value deferred_array(std::function<Array()> make, std::optional<DType> element_type);

  std::variant<std::monostate, bool, std::int64_t, std::uint64_t, double, std::string, Bytes,
               std::shared_ptr<Items>, std::shared_ptr<const Map>>
      data_;
  std::optional<DType> dtype_;
  /// For errors only.
  std::shared_ptr<const std::string> key_;
};

/// Named values, in order.
class TENFOLD_API Attributes {
 public:
  using Entry = std::pair<std::string, Value>;

  Attributes() = default;
  /// Throws if a key comes twice.
  explicit Attributes(std::vector<Entry> entries);
  Attributes(std::initializer_list<Entry> entries) : Attributes(std::vector<Entry>(entries)) {}

  /// Null if there is no such key.
  const Value* find(std::string_view key) const;
  const Value& at(std::string_view key) const;
  /// Replaces the key's value in its place, or adds it at the end.
  void set(std::string key, Value value);
  /// Whether the key was there.
  bool erase(std::string_view key);

  bool empty() const { return entries_.empty(); }
  std::size_t size() const { return entries_.size(); }
  auto begin() const { return entries_.begin(); }
  auto end() const { return entries_.end(); }
  bool operator==(const Attributes& other) const { return entries_ == other.entries_; }

 private:
  /// `size()` if there is no such key.
  std::size_t position_of(std::string_view key) const;
  void update_positions();

  std::vector<Entry> entries_;
  /// Each key's position, if there are too many to search.
  std::map<std::string, std::size_t, std::less<>> positions_;
};

template <class T>
T Value::as() const {
  if constexpr (std::same_as<T, bool>) {
    return as_bool();
  } else if constexpr (std::same_as<T, float>) {
    return as_float();
  } else if constexpr (std::same_as<T, double>) {
    return as_double();
  } else if constexpr (std::integral<T>) {
    const auto number = kind() == Kind::integer ? with_type(dtype_of<T>()) : std::nullopt;
    if (!number) refuse("an integer that fits " + std::string(to_string(dtype_of<T>())));
    return std::is_signed_v<T> ? static_cast<T>(number->as_int())
                               : static_cast<T>(number->as_uint());
  } else if constexpr (std::same_as<T, std::string>) {
    return as_string();
  } else if constexpr (std::same_as<T, Attributes>) {
    return as_attributes();
  } else {
    const Array& items = as_array();
    T values;
    values.reserve(items.size());
    try {
      for (const Value& item : items) values.push_back(item.as<typename T::value_type>());
    } catch (const Error& cause) {
      refuse_item(values.size(), cause);
    }
    return values;
  }
}

/// JSON in printable ASCII, on one line unless `indent` is given. What JSON has no word for
/// becomes a string: bytes in hexadecimal, "NaN", "Infinity", and map keys as their own JSON.
TENFOLD_API std::string to_json(const Value& value, std::optional<unsigned> indent = {});

}  // namespace tenfold
