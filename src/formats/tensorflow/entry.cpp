#include "formats/tensorflow/entry.h"

#include <array>
#include <bit>

#include "codecs/protobuf.h"
#include "core/checked.h"
#include "core/cursor.h"

namespace tenfold::formats::tensorflow {
namespace {

using codecs::protobuf::Field;
using codecs::protobuf::WireReader;

WireReader reader_of(const std::string& message) {
  return WireReader(make_source(Buffer::copy_of(bytes_of(message))));
}

/// The messages that are this field of another.
std::vector<Field> messages_in(WireReader& wire, const Field& message, std::uint64_t number) {
  std::vector<Field> fields = wire.fields(message);
  std::erase_if(fields, [&](const Field& field) { return !field.is_message(number); });
  return fields;
}

std::optional<std::uint64_t> number_in(WireReader& wire, const Field& message,
                                       std::uint64_t number) {
  std::optional<std::uint64_t> value;
  wire.for_each(message, [&](const Field& field) {
    if (field.number == number) value = field.value;
  });
  return value;
}

std::string big_endian_bytes(std::uint64_t number, unsigned count) {
  std::string bytes(count, '\0');
  for (; count-- > 0; number >>= 8) bytes[count] = static_cast<char>(number);
  return bytes;
}

/// Keys sort as the numbers in them do. A number that may be negative starts with as many one bits
/// as it has bytes, and then a zero. -1 is 0x7f.
std::string ordered_number(std::uint64_t number) {
  const auto count = static_cast<unsigned>(std::bit_width(number)) / 7 + 1;
  if (count > 8) fail(ErrorKind::limit, "a slice lies at {} or is as long", number);
  return big_endian_bytes(number | ((std::uint64_t{1} << count) - 1) << 7 * count, count);
}

}  // namespace

DType BundleEntry::dtype() const {
  using enum DType;
  // The quantized types are plain integers, whose ranges are other tensors.
  constexpr std::array by_number{
      opaque,          float32,   float64, int32,       uint8,         int16,           int8,
      string,          complex64, int64,   bool_,       int8,          uint8,           int32,
      bfloat16,        int16,     uint16,  uint16,      complex128,    float16,         opaque,
      opaque,          uint32,    uint64,  float8_e5m2, float8_e4m3fn, float8_e4m3fnuz, opaque,
      float8_e5m2fnuz, int4,      uint4,   int2,        uint2,         float4_e2m1fn};
  return type < by_number.size() ? by_number.at(type) : opaque;
}

BundleHeader parse_header(const std::string& message) {
  WireReader wire = reader_of(message);
  for (const Field& version : messages_in(wire, wire.whole(), 3)) {
    if (const std::uint64_t needed = number_in(wire, version, 2).value_or(0); needed > 1)
      fail(ErrorKind::unsupported, "it needs a reader of version {} of TensorFlow's checkpoints",
           needed);
  }
  return {number_in(wire, wire.whole(), 1).value_or(0), number_in(wire, wire.whole(), 2) == 1U};
}

BundleEntry parse_entry(const std::string& message) {
  WireReader wire = reader_of(message);
  BundleEntry entry;
  for (const Field& field : wire.fields(wire.whole())) {
    if (field.number == 1) entry.type = field.value;
    if (field.number == 3) entry.shard = field.value;
    if (field.number == 4) entry.range.offset = field.value;
    if (field.number == 5) entry.range.size = field.value;
    if (field.number == 6)
      entry.masked_crc = Cursor(bytes_of(wire.text(field)), "a checksum").read<std::uint32_t>();
    if (field.is_message(2)) {
      for (const Field& axis : messages_in(wire, field, 2))
        entry.shape.push_back(number_in(wire, axis, 1).value_or(0));
    }
    if (field.is_message(7)) {
      std::vector<Extent>& slice = entry.slices.emplace_back();
      for (const Field& axis : messages_in(wire, field, 1))
        slice.push_back({number_in(wire, axis, 1).value_or(0), number_in(wire, axis, 2)});
    }
  }
  return entry;
}

std::string key_of_slice(const std::string& name, const std::vector<Extent>& slice) {
  std::string key(1, '\0');
  for (const char letter : name) {
    key += letter;
    if (letter == '\0' || letter == '\xff') key += static_cast<char>(~letter);
  }
  key.append("\0\1", 2);
  const auto rank_bytes = static_cast<unsigned>(ceil_div(std::bit_width(slice.size()), 8));
  key += static_cast<char>(rank_bytes) + big_endian_bytes(slice.size(), rank_bytes);
  for (const auto& [start, length] : slice)
    key += ordered_number(start) + (length ? ordered_number(*length) : "\x7f");
  return key;
}

}  // namespace tenfold::formats::tensorflow
