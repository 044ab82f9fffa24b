#pragma once

#include <tenfold/dtype.h>

#include <cstdint>
#include <optional>
#include <span>
#include <string_view>

namespace tenfold {

enum class Category : std::uint8_t {
  boolean,
  signed_integer,
  unsigned_integer,
  floating,
  complex,
  string,
  opaque,
};

/// Which bit patterns of a floating type are not finite numbers.
enum class Specials : std::uint8_t {
  ieee,               ///< The top exponent holds infinity and NaN.
  top_is_nan,         ///< Only all ones, of either sign.
  minus_zero_is_nan,  ///< Only the sign bit alone.
  none,
};

/// The bit layout of a floating type. `bias` is subtracted from the stored exponent.
struct FloatFormat {
  unsigned exponent_bits = 0;
  unsigned mantissa_bits = 0;
  unsigned bias = 0;
  Specials specials = Specials::ieee;
};

struct DTypeInfo {
  DType dtype;
  std::string_view name;
  std::string_view aliases;  ///< Separated by spaces.
  /// The width of one element; 0 for `string` and `opaque`.
  unsigned bits;
  Category category;
  FloatFormat format{};
};

/// Returns the table of dtypes, in the order of the enum.
std::span<const DTypeInfo> all_dtypes();
const DTypeInfo& info(DType dtype);
/// Returns the dtype with exactly the name that `to_string` gives, or nullopt. Aliases do not
/// match.
std::optional<DType> dtype_named(std::string_view name);

/// True of every type but `string` and `opaque`, so `bool` counts as numeric.
inline bool is_numeric(DType dtype) { return bit_width(dtype) != 0; }
/// Whether elements are narrower than a byte, and so share bytes when stored.
inline bool is_packed(DType dtype) { return bit_width(dtype) % 8 != 0; }
/// True of real floating types only, not of complex ones.
inline bool is_floating(DType dtype) { return info(dtype).category == Category::floating; }
inline bool is_complex(DType dtype) { return info(dtype).category == Category::complex; }

/// Bytes in one element of a numeric type, unpacked.
inline unsigned item_size(DType dtype) { return (bit_width(dtype) + 7) / 8; }

/// How many bits of their last byte `count` packed elements use; 0 if they fill it.
inline unsigned bits_in_last_byte(DType dtype, std::uint64_t count) {
  return static_cast<unsigned>(count % 8) * bit_width(dtype) % 8;
}

/// Returns the type of a complex type's real and imaginary parts, and any other type unchanged.
DType component_type(DType dtype);

/// Bytes that `count` elements of a numeric type take, packed. Throws on overflow.
std::uint64_t packed_size(DType dtype, std::uint64_t count);

}  // namespace tenfold
