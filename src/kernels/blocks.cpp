// Dequantizing tries the SIMD loops first. The types that they lack, mostly those whose codes index
// a codebook, are decoded here, a block at a time, by a function named for the type. The numbers
// added to `block` are the byte offsets of its fields. Quantizing leaves the codes to the SIMD
// loops; this file rounds the scales to float16, checks that they fit, and stores them.
#include "kernels/blocks.h"

#include <algorithm>
#include <cmath>

#include "kernels/block_fields.h"
#include "kernels/codebooks.h"
#include "kernels/float_environment.h"
#include "kernels/searched_blocks.h"
#include "kernels/simd.h"

namespace tenfold::kernels {
namespace {

using Byte = std::uint8_t;

float real(std::integral auto number) { return static_cast<float>(number); }

unsigned nibble(const Byte* bytes, unsigned i) { return bytes[i / 2] >> i % 2 * 4 & 15U; }

/// A point of a codebook, negated where a bit of `signs` is set.
template <std::size_t size>
void put_point(const std::array<std::int8_t, size>& point, float scale, unsigned signs,
               float* out) {
  for (unsigned i = 0; i < size; ++i) {
    const auto bits = std::bit_cast<std::uint32_t>(scale * real(point[i]));
    out[i] = std::bit_cast<float>(bits ^ (signs >> i & 1) << 31);
  }
}

/// Extends seven stored sign bits with an eighth, chosen so that an even number of them are set.
unsigned with_parity(unsigned bits) {
  return (bits & 127) | static_cast<unsigned>(std::popcount(bits & 127) & 1) << 7;
}

float iq2_scale(const Byte* block, unsigned code) {
  return half_at(block) * (0.5F + real(code)) * 0.25F;
}

// In the IQ types, `run` counts eight elements, and four runs make a group.

void iq2_xxs(const Byte* block, float* out) {
  for (unsigned run = 0; run < 32; ++run, out += 8) {
    const Byte* group = block + 2 + run / 4 * 8;
    const auto word = field_at<std::uint32_t>(group + 4);
    put_point(codebooks::iq2_xxs[group[run % 4]], iq2_scale(block, word >> 28),
              with_parity(word >> run % 4 * 7), out);
  }
}

void iq2_xs(const Byte* block, float* out) {
  for (unsigned run = 0; run < 32; ++run, out += 8) {
    const unsigned word = field_at<std::uint16_t>(block + 2 + 2 * run);
    put_point(codebooks::iq2_xs[word & 511], iq2_scale(block, nibble(block + 66, run / 2)),
              with_parity(word >> 9), out);
  }
}

void iq2_s(const Byte* block, float* out) {
  for (unsigned run = 0; run < 32; ++run, out += 8) {
    const unsigned high = block[66 + run / 4] >> run % 4 * 2 & 3U;
    put_point(codebooks::iq2_s[high << 8 | block[2 + run]],
              iq2_scale(block, nibble(block + 74, run / 2)), block[34 + run], out);
  }
}

void iq3_xxs(const Byte* block, float* out) {
  for (unsigned i = 0; i < 64; ++i, out += 4) {
    const auto word = field_at<std::uint32_t>(block + 66 + i / 8 * 4);
    put_point(codebooks::iq3_xxs[block[2 + i]], half_at(block) * (0.5F + real(word >> 28)) * 0.5F,
              with_parity(word >> i / 2 % 4 * 7) >> i % 2 * 4, out);
  }
}

void iq3_s(const Byte* block, float* out) {
  for (unsigned i = 0; i < 64; ++i, out += 4) {
    const unsigned high = block[66 + i / 8] >> i % 8 & 1U;
    put_point(codebooks::iq3_s[high << 8 | block[2 + i]],
              half_at(block) * real(1 + 2 * nibble(block + 106, i / 8)), nibble(block + 74, i),
              out);
  }
}

/// IQ1 moves a whole point up or down by an eighth.
void put_iq1(unsigned index, float scale, unsigned code, bool down, float* out) {
  const float step = scale * real(2 * (code & 7) + 1);
  for (const std::int8_t value : codebooks::iq1[index])
    *out++ = step * (real(value) + (down ? -0.125F : 0.125F));
}

void iq1_s(const Byte* block, float* out) {
  for (unsigned run = 0; run < 32; ++run, out += 8) {
    const unsigned word = field_at<std::uint16_t>(block + 34 + run / 4 * 2);
    put_iq1((word >> run % 4 * 3 & 7) << 8 | block[2 + run], half_at(block), word >> 12,
            word >> 15 != 0, out);
  }
}

void iq1_m(const Byte* block, float* out) {
  // The float16 scale is spread over the top nibbles of the four words of group scales.
  const auto words = field_at<std::array<std::uint16_t, 4>>(block + 48);
  std::uint32_t half = 0;
  for (unsigned i = 0; i < 4; ++i) half |= std::uint32_t{words[i]} >> 12 << 4 * i;
  for (unsigned run = 0; run < 32; ++run, out += 8) {
    const unsigned high = nibble(block + 32, run);
    put_iq1((high & 7) << 8 | block[run], from_half(half), words[run / 8] >> run / 2 % 4 * 3,
            high >= 8, out);
  }
}

/// Decodes `count` bytes of 4-bit indices into `levels`. The low nibbles give the first `count`
/// elements, and the high nibbles the next `count`.
void look_up(const std::array<float, 16>& levels, const Byte* pairs, unsigned count, float scale,
             float* out) {
  for (unsigned i = 0; i < count; ++i) {
    out[i] = scale * levels[pairs[i] & 15];
    out[count + i] = scale * levels[pairs[i] >> 4];
  }
}

void iq4_nl(const Byte* block, float* out) {
  look_up(codebooks::iq4, block + 2, 16, half_at(block), out);
}

void iq4_xs(const Byte* block, float* out) {
  const unsigned high = field_at<std::uint16_t>(block + 2);
  for (unsigned group = 0; group < 8; ++group, out += 32) {
    const unsigned code = (high >> 2 * group & 3) << 4 | nibble(block + 4, group);
    look_up(codebooks::iq4, block + 8 + 16 * group, 16, half_at(block) * (real(code) - 32), out);
  }
}

void mxfp4(const Byte* block, float* out) {
  look_up(codebooks::twice_e2m1, block + 1, 16, std::ldexp(1.0F, block[0] - 128), out);
}

void nvfp4(const Byte* block, float* out) {
  for (unsigned group = 0; group < 4; ++group, out += 16) {
    // An unsigned E4M3, whose NaN ggml reads as zero. Its fields fit a float16's as they are.
    const unsigned code = block[group];
    const float scale = code == 0x7f ? 0 : from_half((code & 0x7f) << 7) * 128;
    look_up(codebooks::twice_e2m1, block + 4 + 8 * group, 8, scale, out);
  }
}

/// Each byte, read as a fraction of 256, holds up to five elements as its digits in base three.
void tq1_0(const Byte* block, float* out) {
  const float scale = half_at(block + 52);
  for (const auto [bytes, last_power] : {std::array{32U, 81U}, {16, 81}, {4, 27}}) {
    for (unsigned power = 1; power <= last_power; power *= 3) {
      for (unsigned i = 0; i < bytes; ++i)
        *out++ = scale * (real((block[i] * power & 255) * 3 >> 8) - 1);
    }
    block += bytes;
  }
}

void q1_0(const Byte* block, float* out) {
  const float scale = half_at(block);
  for (unsigned i = 0; i < 128; ++i) out[i] = (block[2 + i / 8] >> i % 8 & 1) != 0 ? scale : -scale;
}

void q2_0(const Byte* block, float* out) {
  const float scale = half_at(block);
  for (unsigned i = 0; i < 64; ++i) out[i] = real((block[2 + i / 4] >> i % 4 * 2 & 3) - 1) * scale;
}

struct Decoder {
  BlockId id;
  void (*decode)(const Byte*, float*);
};

constexpr auto decoders = std::to_array<Decoder>({
    {BlockId::iq2_xxs, iq2_xxs},
    {BlockId::iq2_xs, iq2_xs},
    {BlockId::iq2_s, iq2_s},
    {BlockId::iq3_xxs, iq3_xxs},
    {BlockId::iq3_s, iq3_s},
    {BlockId::iq1_s, iq1_s},
    {BlockId::iq1_m, iq1_m},
    {BlockId::iq4_nl, iq4_nl},
    {BlockId::iq4_xs, iq4_xs},
    {BlockId::mxfp4, mxfp4},
    {BlockId::nvfp4, nvfp4},
    {BlockId::tq1_0, tq1_0},
    {BlockId::q1_0, q1_0},
    {BlockId::q2_0, q2_0},
});

/// The element that spoils a block: the first that is not finite, or else the largest.
std::size_t culprit(std::span<const float> block) {
  const auto size = [](float value) { return std::isfinite(value) ? std::abs(value) : HUGE_VALF; };
  return static_cast<std::size_t>(std::ranges::max_element(block, {}, size) - block.begin());
}

}  // namespace

void dequantize(const BlockType& type, std::span<const std::byte> blocks, float* out) {
  const DefaultFloatEnvironment environment;
  if (simd::dequantize(type, blocks.data(), out, blocks.size() / type.bytes)) return;
  const auto decode = std::ranges::find(decoders, type.id, &Decoder::id)->decode;
  for (std::size_t at = 0; at < blocks.size(); at += type.bytes, out += type.elements)
    decode(reinterpret_cast<const Byte*>(&blocks[at]), out);
}

std::optional<std::size_t> quantize(const BlockType& type, std::span<const float> in,
                                    std::byte* out, std::span<const float> importance) {
  const DefaultFloatEnvironment environment;
  if (type.id > BlockId::q8_0 || (type.id != BlockId::q8_0 && !importance.empty())) {
    const auto block = search_blocks(type, in, importance, out);
    if (!block) return std::nullopt;
    return *block * type.elements + culprit(in.subspan(*block * type.elements, type.elements));
  }
  constexpr std::size_t batch = 128;
  const SmallFloat half(DType::float16);
  const bool has_minimum = type.id == BlockId::q4_1 || type.id == BlockId::q5_1;
  std::array<simd::BlockScale, batch> scales{};
  std::array<std::uint32_t, batch> halves{};
  for (std::size_t done = 0; done < in.size(); done += batch * type.elements) {
    const std::size_t count = std::min(batch, (in.size() - done) / type.elements);
    simd::quantize(type.id, &in[done], out, std::span(scales).first(count));
    if (simd::narrow(half, &scales[0].step, reinterpret_cast<std::byte*>(halves.data()),
                     2 * count) >= half.overflow_from) {
      const auto* spoiled = std::ranges::find_if_not(scales, [&](simd::BlockScale scale) {
        const auto limit = std::bit_cast<float>(half.overflow_from);
        return std::abs(scale.step) < limit && std::abs(scale.minimum) < limit;
      });
      const std::size_t first =
          done + static_cast<std::size_t>(spoiled - scales.data()) * type.elements;
      return first + culprit(in.subspan(first, type.elements));
    }
    for (std::size_t i = 0; i < count; ++i, out += type.bytes) {
      std::memcpy(out, &halves[i], 2);
      if (has_minimum) std::memcpy(out, &halves[i], 4);
    }
  }
  return std::nullopt;
}

}  // namespace tenfold::kernels
