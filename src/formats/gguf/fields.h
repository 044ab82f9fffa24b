/// The numbers, strings and typed values that a GGUF header is made of, in either byte order.
#pragma once

#include <tenfold/open.h>
#include <tenfold/value.h>

#include <algorithm>
#include <array>
#include <bit>
#include <optional>
#include <string>

#include "core/text.h"
#include "io/scanner.h"

namespace tenfold::formats::gguf {

/// Reverses the number's bytes if `big_endian` is set.
template <class T>
T in_order(T number, bool big_endian) {
  auto bytes = std::bit_cast<std::array<std::byte, sizeof(T)>>(number);
  if (big_endian) std::ranges::reverse(bytes);
  return std::bit_cast<T>(bytes);
}

/// Reads fields one after another from `offset`. Throws at the source's end or past the limits.
class FieldReader {
 public:
  FieldReader(SourcePtr source, std::uint64_t offset, bool big_endian, std::uint32_t version,
              const Limits& limits)
      : source_(std::move(source)),
        scanner_(*source_, offset, limits.max_header_bytes),
        big_endian_(big_endian),
        version_(version),
        limits_(limits) {}

  /// The offset of the next field in the source.
  std::uint64_t position() const { return scanner_.position(); }

  template <class T>
  T number() {
    return big_endian_ ? in_order(scanner_.read<T>(), true) : scanner_.read<T>();
  }
  /// Reads a count or a length, which has 32 bits in version 1 and 64 since.
  std::uint64_t count() {
    return version_ == 1 ? number<std::uint32_t>() : number<std::uint64_t>();
  }
  /// Reads a length and that many bytes.
  std::string string() { return std::string(as_text(scanner_.take(count()))); }
  /// Reads a type id and a value of that type. A long array is skipped, and is parsed when it is
  /// first used.
  Value typed_value() { return value(type(), 1); }

 private:
  DType type();
  Value value(DType type, std::uint64_t depth);
  Value array(std::uint64_t depth);
  Value::Array items(DType type, std::uint64_t count, std::uint64_t depth);

  SourcePtr source_;
  io::Scanner scanner_;
  bool big_endian_;
  std::uint32_t version_;
  Limits limits_;
};

/// Appends fields to a header in memory.
class FieldWriter {
 public:
  explicit FieldWriter(bool big_endian) : big_endian_(big_endian) {}

  std::string& bytes() { return bytes_; }

  template <class T>
  void number(std::type_identity_t<T> value) {
    value = in_order(value, big_endian_);
    bytes_.append(reinterpret_cast<const char*>(&value), sizeof(T));
  }
  /// Writes a 64-bit length and the bytes.
  void string(std::string_view text) {
    number<std::uint64_t>(text.size());
    bytes_ += text;
  }
  /// Writes a type id and the value, which must have come from `storable`.
  void typed_value(const Value& value);

 private:
  void type(DType type);
  void value(const Value& value);

  std::string bytes_;
  bool big_endian_;
};

/// The type that an array of arrays declares for its elements.
constexpr DType array_type = DType::opaque;

/// Converts a value to a type that GGUF has, giving all the elements of an array one type. Returns
/// nullopt if that is impossible, as it is for a map.
std::optional<Value> storable(const Value& value);

}  // namespace tenfold::formats::gguf
