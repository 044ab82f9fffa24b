#pragma once

#include <tenfold/dtype.h>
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

/// An immutable metadata value. Numbers remember their width, and arrays their element type.
/// Each `as_` function throws if the value is of another kind or does not fit.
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

  /// The same number, boolean or text as this type, or an array with each element so; nothing if
  /// that would change it. Bytes may become a string.
  std::optional<Value> with_type(DType dtype) const;

  /// Equal in value and in type.
  bool operator==(const Value& other) const;

 private:
  struct Items;
  friend Value deferred_array(std::function<Array()> make, std::optional<DType> element_type);

  std::variant<std::monostate, bool, std::int64_t, std::uint64_t, double, std::string, Bytes,
               std::shared_ptr<Items>, std::shared_ptr<const Map>>
      data_;
  std::optional<DType> dtype_;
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

/// JSON in printable ASCII, on one line unless `indent` is given. What JSON has no word for
/// becomes a string: bytes in hexadecimal, "NaN", "Infinity", and map keys as their own JSON.
TENFOLD_API std::string to_json(const Value& value, std::optional<unsigned> indent = {});

}  // namespace tenfold
