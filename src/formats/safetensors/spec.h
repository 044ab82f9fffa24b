#pragma once

#include <tenfold/dtype.h>
#include <tenfold/value.h>

#include <algorithm>
#include <array>
#include <cstdint>
#include <span>
#include <string_view>

namespace tenfold::formats::safetensors {

constexpr std::string_view format_id = "safetensors";
constexpr std::string_view metadata_key = "__metadata__";
/// The bytes of the header's length, at the start of the file.
constexpr std::uint64_t length_size = 8;

struct TypeName {
  std::string_view name;
  DType dtype;
};

constexpr auto type_names = std::to_array<TypeName>({
    {"BF16", DType::bfloat16},
    {"F16", DType::float16},
    {"F32", DType::float32},
    {"F64", DType::float64},
    {"BOOL", DType::bool_},
    {"I8", DType::int8},
    {"I16", DType::int16},
    {"I32", DType::int32},
    {"I64", DType::int64},
    {"U8", DType::uint8},
    {"U16", DType::uint16},
    {"U32", DType::uint32},
    {"U64", DType::uint64},
    {"F4", DType::float4_e2m1fn},
    {"F6_E2M3", DType::float6_e2m3fn},
    {"F6_E3M2", DType::float6_e3m2fn},
    {"F8_E4M3", DType::float8_e4m3fn},
    {"F8_E4M3FNUZ", DType::float8_e4m3fnuz},
    {"F8_E5M2", DType::float8_e5m2},
    {"F8_E5M2FNUZ", DType::float8_e5m2fnuz},
    {"F8_E8M0", DType::float8_e8m0fnu},
    {"C64", DType::complex64},
});

/// Whether there is metadata, and all of it is our records of ties and checksums. Hugging Face's
/// loaders accept a file with no metadata, but refuse one whose metadata lacks "format". So in this
/// case the writer adds "format": "pt" after the records, and the reader drops it again.
inline bool is_only_bookkeeping(std::span<const Attributes::Entry> metadata) {
  return !metadata.empty() && std::ranges::all_of(metadata, [](const Attributes::Entry& entry) {
    return entry.first.starts_with("tenfold.checksums/") ||
           entry.first.starts_with("tenfold.shapes/") || entry.first.starts_with("tenfold.ties/");
  });
}

}  // namespace tenfold::formats::safetensors
