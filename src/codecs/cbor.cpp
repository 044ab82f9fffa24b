// Every CBOR item starts with a head: a major type in three bits, and an argument that is a value,
// a length or a count. The deterministic encoding allows one spelling of each value: the shortest
// head, the shortest exact float, and map keys sorted by their encoded bytes. `Reader` validates
// the whole document first, so its other methods can trust lengths and nesting. The encoder builds
// heads with the same functions that validation compares them against.
#include "codecs/cbor.h"

#include <algorithm>
#include <array>
#include <bit>
#include <cmath>
#include <limits>
#include <optional>
#include <vector>

namespace tenfold::codecs::cbor {
namespace {

enum class Major : std::uint8_t { unsigned_, negative, bytes, text, array, map, tag, simple };

constexpr unsigned simple_false = 20;
constexpr unsigned simple_true = 21;
constexpr unsigned simple_null = 22;
/// From this value on, the low five bits say that 1, 2, 4 or 8 bytes of argument follow.
constexpr unsigned one_byte = 24;
constexpr unsigned two_bytes = 25;
constexpr unsigned four_bytes = 26;
constexpr unsigned eight_bytes = 27;

struct Head {
  Major major;
  /// The low five bits of the first byte: a small argument itself, or the width of a larger one.
  unsigned info;
  std::uint64_t argument;

  bool operator==(const Head& other) const = default;
};

Head shortest_head(Major major, std::uint64_t argument) {
  const unsigned info = argument < one_byte      ? static_cast<unsigned>(argument)
                        : argument <= 0xff       ? one_byte
                        : argument <= 0xffff     ? two_bytes
                        : argument <= 0xffffffff ? four_bytes
                                                 : eight_bytes;
  return {major, info, argument};
}

double from_half(std::uint64_t bits) {
  const int exponent = static_cast<int>(bits >> 10 & 31);
  const auto mantissa = static_cast<double>(bits & 1023);
  const double magnitude = exponent == 0   ? std::ldexp(mantissa, -24)
                           : exponent < 31 ? std::ldexp(mantissa + 1024, exponent - 25)
                           : mantissa == 0 ? std::numeric_limits<double>::infinity()
                                           : std::numeric_limits<double>::quiet_NaN();
  return bits >> 15 != 0 ? -magnitude : magnitude;
}

/// Returns the float16 bits of `value`, or nullopt if float16 cannot hold it exactly.
std::optional<std::uint64_t> to_half(double value) {
  if (std::isnan(value)) return 0x7e00;
  const std::uint64_t sign = std::signbit(value) ? 0x8000 : 0;
  if (std::isinf(value)) return sign | 0x7c00;
  const double magnitude = std::abs(value);
  const int exponent = std::max(std::ilogb(magnitude), -14);
  const double steps = std::ldexp(magnitude, 10 - exponent);
  if (exponent > 15 || steps != std::floor(steps)) return std::nullopt;
  return sign |
         ((static_cast<std::uint64_t>(exponent + 14) << 10) + static_cast<std::uint64_t>(steps));
}

Head shortest_float(double value) {
  if (const auto half = to_half(value)) return {Major::simple, two_bytes, *half};
  if (const auto single = static_cast<float>(value); single == value) {
    return {Major::simple, four_bytes, std::bit_cast<std::uint32_t>(single)};
  }
  return {Major::simple, eight_bytes, std::bit_cast<std::uint64_t>(value)};
}

double float_of(const Head& head) {
  if (head.info == two_bytes) return from_half(head.argument);
  if (head.info == four_bytes)
    return std::bit_cast<float>(static_cast<std::uint32_t>(head.argument));
  return std::bit_cast<double>(head.argument);
}

Head read_head(Cursor& cursor) {
  const unsigned first = cursor.read<std::uint8_t>();
  Head head{static_cast<Major>(first >> 5), first & 31, first & 31};
  if (head.info > eight_bytes) reject("the CBOR has an indefinite length or a reserved head");
  if (head.info >= one_byte) {
    head.argument = 0;
    for (const std::byte byte : cursor.take(1U << (head.info - one_byte))) {
      head.argument = head.argument << 8 | static_cast<std::uint64_t>(byte);
    }
  }
  return head;
}

void validate_simple(const Head& head) {
  if (head.info >= two_bytes) {
    if (head != shortest_float(float_of(head)))
      reject("the CBOR has a float that is not in its shortest form");
  } else if (head.info < simple_false || head.info > simple_null) {
    reject("the CBOR has a simple value other than true, false and null");
  }
}

void validate(Cursor& cursor, unsigned depth, unsigned max_depth) {
  if (depth > max_depth) reject("the CBOR is nested deeper than {} levels", max_depth);
  const Head head = read_head(cursor);
  if (head.major == Major::simple) {
    validate_simple(head);
    return;
  }
  if (head.major == Major::tag) reject("the CBOR has a tag, which is not allowed");
  if (head != shortest_head(head.major, head.argument))
    reject("the CBOR has a number that is not in its shortest form");
  if (head.major == Major::bytes) cursor.take(head.argument);
  if (head.major == Major::text && !is_utf8(cursor.text(head.argument)))
    reject("the CBOR has text that is not UTF-8");
  if (head.major < Major::array) return;

  std::string_view last_key;
  for (std::uint64_t i = 0; i < head.argument; ++i) {
    const std::string_view from = as_text(cursor.rest());
    validate(cursor, depth + 1, max_depth);
    if (head.major == Major::array) continue;
    const std::string_view key = from.substr(0, from.size() - cursor.rest().size());
    if (key == last_key) reject("a CBOR map has a key twice");
    if (key < last_key) reject("a CBOR map's keys are not sorted");
    last_key = key;
    validate(cursor, depth + 1, max_depth);
  }
}

std::uint64_t expect(Cursor& cursor, Major major, std::string_view what) {
  static constexpr std::array names{"an unsigned integer", "", "", "text", "an array", "a map"};
  const Head head = read_head(cursor);
  if (head.major != major) reject("{} must be {}", what, names.at(static_cast<std::size_t>(major)));
  return head.argument;
}

void put_head(std::string& out, const Head& head) {
  out += static_cast<char>(static_cast<unsigned>(head.major) << 5 | head.info);
  for (unsigned left = head.info < one_byte ? 0 : 1U << (head.info - one_byte); left-- > 0;) {
    out += static_cast<char>(head.argument >> 8 * left);
  }
}

void put_string(std::string& out, Major major, std::string_view content) {
  put_head(out, shortest_head(major, content.size()));
  out += content;
}

void put_value(std::string& out, const Value& value, unsigned depth_left);

void put_nested(std::string& out, const Value& value, unsigned depth_left) {
  if (depth_left == 0) fail(ErrorKind::loss, "the metadata is nested too deeply for this format");
  put_value(out, value, depth_left - 1);
}

void put_map(std::string& out, const Value::Map& map, unsigned depth_left) {
  std::vector<std::pair<std::string, const Value*>> entries;
  entries.reserve(map.size());
  for (const auto& [key, value] : map)
    put_nested(entries.emplace_back("", &value).first, key, depth_left);
  std::ranges::sort(entries);
  put_head(out, shortest_head(Major::map, entries.size()));
  for (std::size_t i = 0; i < entries.size(); ++i) {
    if (i > 0 && entries[i].first == entries[i - 1].first)
      fail(ErrorKind::loss, "a map in the metadata has a key twice");
    out += entries[i].first;
    put_nested(out, *entries[i].second, depth_left);
  }
}

void put_value(std::string& out, const Value& value, unsigned depth_left) {
  switch (value.kind()) {
    case Value::Kind::null:
      put_head(out, shortest_head(Major::simple, simple_null));
      break;
    case Value::Kind::boolean:
      put_head(out, shortest_head(Major::simple, value.as_bool() ? simple_true : simple_false));
      break;
    case Value::Kind::integer:
      put_head(out,
               value.as_double() < 0
                   ? shortest_head(Major::negative, ~static_cast<std::uint64_t>(value.as_int()))
                   : shortest_head(Major::unsigned_, value.as_uint()));
      break;
    case Value::Kind::floating:
      put_head(out, shortest_float(value.as_double()));
      break;
    case Value::Kind::string:
      put_string(out, is_utf8(value.as_string()) ? Major::text : Major::bytes, value.as_string());
      break;
    case Value::Kind::bytes:
      put_string(out, Major::bytes, as_text(value.as_bytes()));
      break;
    case Value::Kind::array:
      put_head(out, shortest_head(Major::array, value.as_array().size()));
      for (const Value& item : value.as_array()) put_nested(out, item, depth_left);
      break;
    case Value::Kind::map:
      put_map(out, value.as_map(), depth_left);
      break;
  }
}

}  // namespace

Reader::Reader(std::span<const std::byte> document, unsigned max_depth)
    : cursor_(document, "the CBOR") {
  Cursor whole = cursor_;
  validate(whole, 0, max_depth);
  if (!whole.at_end()) reject("{} bytes follow the CBOR", whole.rest().size());
}

bool Reader::at_text() const {
  Cursor ahead = cursor_;
  return read_head(ahead).major == Major::text;
}

std::uint64_t Reader::read_uint(std::string_view what) {
  return expect(cursor_, Major::unsigned_, what);
}
std::uint64_t Reader::read_array(std::string_view what) {
  return expect(cursor_, Major::array, what);
}
std::uint64_t Reader::read_map(std::string_view what) { return expect(cursor_, Major::map, what); }

std::string_view Reader::read_text(std::string_view what) {
  return cursor_.text(expect(cursor_, Major::text, what));
}

void Reader::skip() { validate(cursor_, 0, std::numeric_limits<unsigned>::max()); }

Value Reader::read_value() {
  const Head head = read_head(cursor_);
  const bool fits_int64 = std::in_range<std::int64_t>(head.argument);
  switch (head.major) {
    case Major::unsigned_:
      return fits_int64 ? Value(static_cast<std::int64_t>(head.argument)) : Value(head.argument);
    case Major::negative:
      if (!fits_int64) fail(ErrorKind::unsupported, "the metadata has an integer below -2^63");
      return ~static_cast<std::int64_t>(head.argument);
    case Major::bytes: {
      const auto bytes = cursor_.take(head.argument);
      return Value::Bytes(bytes.begin(), bytes.end());
    }
    case Major::text:
      return cursor_.text(head.argument);
    case Major::array: {
      Value::Array items(head.argument);
      for (Value& item : items) item = read_value();
      return items;
    }
    case Major::map: {
      Value::Map entries(head.argument);
      for (auto& entry : entries) entry = {read_value(), read_value()};
      return entries;
    }
    default:
      if (head.info >= two_bytes) return float_of(head);
      return head.info == simple_null ? Value() : Value(head.info == simple_true);
  }
}

std::string encode(const Value& value, unsigned max_depth) {
  std::string out;
  put_value(out, value, max_depth);
  return out;
}

}  // namespace tenfold::codecs::cbor
