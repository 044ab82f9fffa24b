#pragma once

#include <tenfold/export.h>

#include <complex>
#include <cstdint>
#include <string_view>
#include <type_traits>

namespace tenfold {

/// Element types. Those under eight bits are packed low bits first across the flattened tensor.
enum class DType : std::uint8_t {
  bool_,
  int2,
  int4,
  int8,
  int16,
  int32,
  int64,
  uint2,
  uint4,
  uint8,
  uint16,
  uint32,
  uint64,
  float4_e2m1fn,
  float6_e2m3fn,
  float6_e3m2fn,
  float8_e4m3fn,
  float8_e4m3fnuz,
  float8_e5m2,
  float8_e5m2fnuz,
  float8_e8m0fnu,
  float16,
  bfloat16,
  float32,
  float64,
  complex64,
  complex128,
  string,
  opaque,  ///< Raw bytes of a type that Tenfold does not interpret; see `OpaqueType`.
};

/// What a cast does with a value that the target type does not hold.
enum class Casting : std::uint8_t {
  exact,     ///< Fail.
  round,     ///< Round once, to nearest with ties to even. Fail if the result is out of range.
  saturate,  ///< As `round`, but clamp to the nearest finite value.
};

TENFOLD_API std::string_view to_string(DType dtype);

/// Takes the names that `to_string` gives and short forms such as "bf16", in any case.
TENFOLD_API DType parse_dtype(std::string_view name);

/// Takes "exact", "round" or "saturate".
TENFOLD_API Casting parse_casting(std::string_view name);

/// Bits in one element; 0 for `string` and `opaque`.
TENFOLD_API unsigned bit_width(DType dtype);

/// The dtype of a C++ arithmetic or complex type.
template <class T>
consteval DType dtype_of() {
  using enum DType;
  if constexpr (std::is_same_v<T, bool>) {
    return bool_;
  } else if constexpr (std::is_integral_v<T> && std::is_signed_v<T>) {
    return sizeof(T) == 1 ? int8 : sizeof(T) == 2 ? int16 : sizeof(T) == 4 ? int32 : int64;
  } else if constexpr (std::is_integral_v<T>) {
    return sizeof(T) == 1 ? uint8 : sizeof(T) == 2 ? uint16 : sizeof(T) == 4 ? uint32 : uint64;
  } else if constexpr (std::is_same_v<T, float>) {
    return float32;
  } else if constexpr (std::is_same_v<T, double>) {
    return float64;
  } else if constexpr (std::is_same_v<T, std::complex<float>>) {
    return complex64;
  } else {
    static_assert(std::is_same_v<T, std::complex<double>>, "this type has no dtype");
    return complex128;
  }
}

}  // namespace tenfold
