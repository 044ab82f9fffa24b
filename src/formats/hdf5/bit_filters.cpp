// Both filters pack values end to end, most significant bit first, ignoring byte boundaries.
// N-bit's parameters describe the element's type as a tree of numbers, arrays and compounds; we
// flatten the tree into a list of bit fields, and unpack that list once for each element. A
// scale-offset chunk starts with a bit width and a minimum, and each packed value is added to that
// minimum. For floats the value counts steps of 10^-scale. If the dataset has a fill value, a
// packed value of all ones stands for it.
#include "formats/hdf5/bit_filters.h"

#include <tenfold/open.h>

#include <algorithm>
#include <array>
#include <bit>
#include <cmath>
#include <cstring>
#include <vector>

#include "core/checked.h"
#include "kernels/simd.h"

namespace tenfold::formats::hdf5 {
namespace {

/// Reads the high bits of each byte first.
class BitCursor {
 public:
  explicit BitCursor(Cursor bytes) : bytes_(bytes) {}

  /// Returns the next `count` bits, at most 64, as a number.
  std::uint64_t take(std::uint64_t count) {
    std::uint64_t value = 0;
    while (count != 0) {
      if (left_ == 0) {
        byte_ = bytes_.read<std::uint8_t>();
        left_ = 8;
      }
      const std::uint64_t step = std::min(count, left_);
      left_ -= step;
      count -= step;
      value = value << step | (byte_ >> left_ & ((1U << step) - 1));
    }
    return value;
  }

 private:
  Cursor bytes_;
  std::uint64_t byte_ = 0;
  std::uint64_t left_ = 0;
};

/// One part of an element for the n-bit filter: a number, or bytes that are stored whole.
struct BitField {
  /// `offset` and `size` are in bytes, and locate the field in the element.
  std::uint64_t offset;
  std::uint64_t size;
  bool big_endian;
  /// The field uses `precision` bits, starting `bit_offset` bits above its least significant one.
  std::uint64_t precision;
  std::uint64_t bit_offset;
};

/// Lists the fields of the type that the filter's parameters describe.
class BitFieldParser {
 public:
  BitFieldParser(Cursor values, std::uint64_t most_fields)
      : values_(values), most_fields_(most_fields) {}

  const std::vector<BitField>& fields() const { return fields_; }

  /// Adds the next type, which must fit in `room` bytes at `offset`. Returns its size.
  std::uint64_t add(std::uint64_t offset, std::uint64_t room, unsigned depth = 0) {
    enum class Kind : std::uint32_t { number = 1, array, compound, whole };
    const auto kind = values_.read<Kind>();
    const std::uint64_t size = next();
    require(size != 0 && size <= room && depth < Limits().max_nesting);
    if (kind == Kind::number) {
      push({offset, size, next() != 0, next(), next()});
    } else if (kind == Kind::array) {
      const std::size_t first = fields_.size();
      const std::uint64_t step = add(offset, size, depth + 1);
      const std::size_t copies = (fields_.size() - first) * (size / step - 1);
      for (std::size_t i = 0; i < copies; ++i) {
        push(fields_[first + i]);
        fields_.back().offset += step;
      }
    } else if (kind == Kind::compound) {
      for (std::uint64_t members = next(); members > 0; --members) {
        const std::uint64_t at = next();
        require(at < size);
        add(offset + at, size - at, depth + 1);
      }
    } else {
      require(kind == Kind::whole);
      push({offset, size, true, 8 * size, 0});
    }
    return size;
  }

 private:
  static void require(bool holds) {
    if (!holds) reject("the parameters of its nbit filter do not describe its chunks");
  }

  std::uint64_t next() { return values_.read<std::uint32_t>(); }

  void push(BitField field) {
    require(fields_.size() < most_fields_ && field.precision != 0 &&
            fits(field.bit_offset, field.precision, 8 * field.size));
    fields_.push_back(field);
  }

  Cursor values_;
  std::uint64_t most_fields_;
  std::vector<BitField> fields_;
};

void unpack_field(BitCursor& bits, const BitField& field, std::span<std::byte> element) {
  for (std::uint64_t top = field.bit_offset + field.precision; top > field.bit_offset;) {
    const std::uint64_t byte = (top - 1) / 8;
    const std::uint64_t bottom = std::max(8 * byte, field.bit_offset);
    element[field.offset + (field.big_endian ? field.size - 1 - byte : byte)] =
        static_cast<std::byte>(bits.take(top - bottom) << bottom % 8);
    top = bottom;
  }
}

/// Returns the bits of `least + steps / 10^digits`. The arithmetic is in the element's own type, so
/// that it rounds as HDF5's does.
template <class Float, class Bits>
std::uint64_t unscale(std::uint64_t steps, std::uint64_t least, int digits) {
  const Float scale = std::pow(Float{10}, static_cast<Float>(digits));
  return std::bit_cast<Bits>(static_cast<Float>(steps) / scale +
                             std::bit_cast<Float>(static_cast<Bits>(least)));
}

}  // namespace

Buffer undo_nbit(const Buffer& in, Cursor values, std::uint64_t most) {
  const auto [value_count, uses_all_bits, count] = values.read<std::array<std::uint32_t, 3>>();
  if (uses_all_bits != 0) return in;
  // Each field of each element takes at least a bit.
  BitFieldParser type(values, 8 * in.size() / std::max(count, 1U));
  const std::uint64_t size = type.add(0, most / std::max(count, 1U));

  std::vector<std::byte> out(count * size);
  BitCursor bits({in.bytes(), "a chunk"});
  for (std::span rest(out); !rest.empty(); rest = rest.subspan(size)) {
    for (const BitField& field : type.fields()) unpack_field(bits, field, rest);
  }
  return Buffer(std::move(out));
}

Buffer undo_scaleoffset(const Buffer& in, Cursor values, std::uint64_t most) {
  struct Parameters {
    std::uint32_t method;
    /// Decimal digits for floats, and bits for integers.
    std::int32_t scale;
    std::uint32_t count, is_float, size, is_signed, big_endian, has_fill;
    std::uint64_t fill;
  };
  constexpr std::uint32_t decimal_method = 0;
  const auto with = values.read<Parameters>();
  const std::uint64_t size = with.size;
  if (!std::has_single_bit(size) || size > 8 || with.count > most / size ||
      (with.is_float != 0 && (size < 4 || with.method != decimal_method))) {
    reject("the parameters of its scaleoffset filter are impossible");
  }
  if (with.is_float == 0 && std::cmp_equal(with.scale, 8 * size)) return in;

  Cursor chunk(in.bytes(), "a chunk");
  const std::uint64_t width = chunk.read<std::uint32_t>();
  chunk.take(1);  // The size of the next field.
  const auto least = chunk.read<std::uint64_t>();
  chunk.take(8);
  if (width > 8 * size) reject("the data is damaged: a chunk has elements of {} bits", width);

  const auto restore = [&](std::uint64_t steps) {
    if (with.has_fill != 0 && steps == (std::uint64_t{1} << width) - 1) return with.fill;
    if (with.is_float == 0) return least + steps;
    return size == 4 ? unscale<float, std::uint32_t>(steps, least, with.scale)
                     : unscale<double, std::uint64_t>(steps, least, with.scale);
  };
  std::vector<std::byte> out(with.count * size);
  if (width == 8 * size) {
    std::ranges::copy(chunk.take(out.size()), out.begin());
  } else {
    BitCursor bits(chunk);
    for (std::span rest(out); !rest.empty(); rest = rest.subspan(size)) {
      const std::uint64_t value = restore(bits.take(width));
      std::memcpy(rest.data(), &value, size);
    }
  }
  if (with.big_endian != 0 && size > 1)
    kernels::simd::swap_bytes(out.data(), out.size(), with.size);
  return Buffer(std::move(out));
}

}  // namespace tenfold::formats::hdf5
