#include "core/dtype.h"

#include <algorithm>
#include <array>

#include "core/checked.h"
#include "core/fail.h"
#include "core/nearest.h"
#include "core/text.h"

namespace tenfold {
namespace {

using enum Category;
using enum Specials;

// clang-format off
constexpr auto table = std::to_array<DTypeInfo>({
  {DType::bool_,           "bool",            "boolean",                      8,   boolean},
  {DType::int2,            "int2",            "i2",                           2,   signed_integer},
  {DType::int4,            "int4",            "i4",                           4,   signed_integer},
  {DType::int8,            "int8",            "i8",                           8,   signed_integer},
  {DType::int16,           "int16",           "i16",                          16,  signed_integer},
  {DType::int32,           "int32",           "i32",                          32,  signed_integer},
  {DType::int64,           "int64",           "i64",                          64,  signed_integer},
  {DType::uint2,           "uint2",           "u2",                           2,   unsigned_integer},
  {DType::uint4,           "uint4",           "u4",                           4,   unsigned_integer},
  {DType::uint8,           "uint8",           "u8",                           8,   unsigned_integer},
  {DType::uint16,          "uint16",          "u16",                          16,  unsigned_integer},
  {DType::uint32,          "uint32",          "u32",                          32,  unsigned_integer},
  {DType::uint64,          "uint64",          "u64",                          64,  unsigned_integer},
  {DType::float4_e2m1fn,   "float4_e2m1fn",   "f4 fp4 f4_e2m1 fp4_e2m1 e2m1", 4,   floating, {2, 1, 1, none}},
  {DType::float6_e2m3fn,   "float6_e2m3fn",   "f6_e2m3 fp6_e2m3 e2m3",        6,   floating, {2, 3, 1, none}},
  {DType::float6_e3m2fn,   "float6_e3m2fn",   "f6_e3m2 fp6_e3m2 e3m2",        6,   floating, {3, 2, 3, none}},
  {DType::float8_e4m3fn,   "float8_e4m3fn",   "f8_e4m3 f8_e4m3fn fp8_e4m3 fp8_e4m3fn e4m3 e4m3fn",
                                                                              8,   floating, {4, 3, 7, top_is_nan}},
  {DType::float8_e4m3fnuz, "float8_e4m3fnuz", "f8_e4m3fnuz fp8_e4m3fnuz e4m3fnuz",
                                                                              8,   floating, {4, 3, 8, minus_zero_is_nan}},
  {DType::float8_e5m2,     "float8_e5m2",     "f8_e5m2 fp8_e5m2 e5m2",        8,   floating, {5, 2, 15, ieee}},
  {DType::float8_e5m2fnuz, "float8_e5m2fnuz", "f8_e5m2fnuz fp8_e5m2fnuz e5m2fnuz",
                                                                              8,   floating, {5, 2, 16, minus_zero_is_nan}},
  {DType::float8_e8m0fnu,  "float8_e8m0fnu",  "f8_e8m0 fp8_e8m0 e8m0",        8,   floating, {8, 0, 127, top_is_nan}},
  {DType::float16,         "float16",         "f16 fp16 half",                16,  floating, {5, 10, 15, ieee}},
  {DType::bfloat16,        "bfloat16",        "bf16",                         16,  floating, {8, 7, 127, ieee}},
  {DType::float32,         "float32",         "f32 fp32 single",              32,  floating, {8, 23, 127, ieee}},
  {DType::float64,         "float64",         "f64 fp64 double",              64,  floating, {11, 52, 1023, ieee}},
  {DType::complex64,       "complex64",       "c64",                          64,  complex},
  {DType::complex128,      "complex128",      "c128",                         128, complex},
  {DType::string,          "string",          "str",                          0,   string},
  {DType::opaque,          "opaque",          "",                             0,   opaque},
});
// clang-format on

static_assert(std::ranges::is_sorted(table, {}, &DTypeInfo::dtype) &&
              table.size() == static_cast<std::size_t>(DType::opaque) + 1);

}  // namespace

std::span<const DTypeInfo> all_dtypes() { return table; }

std::optional<DType> dtype_named(std::string_view name) {
  const auto* row = std::ranges::find(table, name, &DTypeInfo::name);
  return row == table.end() ? std::nullopt : std::optional(row->dtype);
}

const DTypeInfo& info(DType dtype) { return table.at(static_cast<std::size_t>(dtype)); }

std::string_view to_string(DType dtype) { return info(dtype).name; }

unsigned bit_width(DType dtype) { return info(dtype).bits; }

DType parse_dtype(std::string_view name) {
  const std::string wanted = lowercase(name);
  if (const auto* row = std::ranges::find(table, wanted, &DTypeInfo::name); row != table.end()) {
    return row->dtype;
  }
  std::string known;
  Nearest nearest(wanted);
  for (const auto& row : table) {
    nearest.consider(row.name);
    for (std::string_view rest = row.aliases; !rest.empty();) {
      const std::string_view alias = rest.substr(0, rest.find(' '));
      if (alias == wanted) return row.dtype;
      nearest.consider(alias);
      rest.remove_prefix(std::min(alias.size() + 1, rest.size()));
    }
    known += fmt::format("{}{}", known.empty() ? "" : ", ", row.name);
  }
  // "fp8" is no slip for "fp4". It stands for several types.
  const std::string advice =
      wanted == "fp8" || wanted == "f8" || wanted == "float8" ? "" : nearest.advice();
  fail(ErrorKind::invalid_argument, "unknown dtype {}{} dtypes are {}", quote(name),
       advice.empty() ? "; the" : advice + " The", known);
}

Casting parse_casting(std::string_view name) {
  if (name == "exact") return Casting::exact;
  if (name == "round") return Casting::round;
  if (name == "saturate") return Casting::saturate;
  fail(ErrorKind::invalid_argument, "unknown cast {}; choose exact, round or saturate",
       quote(name));
}

DType component_type(DType dtype) {
  if (!is_complex(dtype)) return dtype;
  return dtype == DType::complex64 ? DType::float32 : DType::float64;
}

std::uint64_t packed_size(DType dtype, std::uint64_t count) {
  const std::uint64_t bits = bit_width(dtype);
  return checked_add(checked_mul(count / 8, bits), ceil_div(count % 8 * bits, 8));
}

}  // namespace tenfold
