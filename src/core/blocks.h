/// ggml's quantized types, which store a run of elements and its scales as one block.
#pragma once

#include <tenfold/dtype.h>

#include <array>
#include <cstdint>
#include <string_view>

namespace tenfold {

/// The values are the types' numbers in GGUF.
enum class BlockId : std::uint8_t {
  q4_0 = 2,
  q4_1 = 3,
  q5_0 = 6,
  q5_1 = 7,
  q8_0 = 8,
  q8_1 = 9,
  q2_k = 10,
  q3_k = 11,
  q4_k = 12,
  q5_k = 13,
  q6_k = 14,
  q8_k = 15,
  iq2_xxs = 16,
  iq2_xs = 17,
  iq3_xxs = 18,
  iq1_s = 19,
  iq4_nl = 20,
  iq3_s = 21,
  iq2_s = 22,
  iq4_xs = 23,
  iq1_m = 29,
  tq1_0 = 34,
  tq2_0 = 35,
  mxfp4 = 39,
  nvfp4 = 40,
  q1_0 = 41,
  q2_0 = 42,
};

/// The ggml types that are not blocks.
struct PlainType {
  std::uint32_t id;
  DType dtype;
};

constexpr auto plain_types = std::to_array<PlainType>({
    {0, DType::float32},
    {1, DType::float16},
    {24, DType::int8},
    {25, DType::int16},
    {26, DType::int32},
    {27, DType::int64},
    {28, DType::float64},
    {30, DType::bfloat16},
});

struct BlockType {
  BlockId id;
  std::string_view name;
  /// The number of elements in one block.
  unsigned elements;
  /// The size of one block, with its scales.
  unsigned bytes;
};

inline constexpr auto block_types = std::to_array<BlockType>({
    {BlockId::q4_0, "q4_0", 32, 18},        {BlockId::q4_1, "q4_1", 32, 20},
    {BlockId::q5_0, "q5_0", 32, 22},        {BlockId::q5_1, "q5_1", 32, 24},
    {BlockId::q8_0, "q8_0", 32, 34},        {BlockId::q8_1, "q8_1", 32, 36},
    {BlockId::q2_k, "q2_k", 256, 84},       {BlockId::q3_k, "q3_k", 256, 110},
    {BlockId::q4_k, "q4_k", 256, 144},      {BlockId::q5_k, "q5_k", 256, 176},
    {BlockId::q6_k, "q6_k", 256, 210},      {BlockId::q8_k, "q8_k", 256, 292},
    {BlockId::iq2_xxs, "iq2_xxs", 256, 66}, {BlockId::iq2_xs, "iq2_xs", 256, 74},
    {BlockId::iq3_xxs, "iq3_xxs", 256, 98}, {BlockId::iq1_s, "iq1_s", 256, 50},
    {BlockId::iq4_nl, "iq4_nl", 32, 18},    {BlockId::iq3_s, "iq3_s", 256, 110},
    {BlockId::iq2_s, "iq2_s", 256, 82},     {BlockId::iq4_xs, "iq4_xs", 256, 136},
    {BlockId::iq1_m, "iq1_m", 256, 56},     {BlockId::tq1_0, "tq1_0", 256, 54},
    {BlockId::tq2_0, "tq2_0", 256, 66},     {BlockId::mxfp4, "mxfp4", 32, 17},
    {BlockId::nvfp4, "nvfp4", 64, 36},      {BlockId::q1_0, "q1_0", 128, 18},
    {BlockId::q2_0, "q2_0", 64, 18},
});

}  // namespace tenfold
