// Decodes the ggml types whose elements are a small integer code times a scale, with or without an
// offset. Each decoder handles one block: it extracts the codes' bit fields into 32-bit lanes,
// converts them to float and scales them. The numbers added to `block` are the byte offsets of its
// fields. Highway compiles this file once for each instruction set, by including it again; the part
// under `HWY_ONCE` is compiled once and picks the build to run.
#include <array>

#include "kernels/block_fields.h"
#include "kernels/simd.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "kernels/simd_dequantize.cpp"
#include <hwy/foreach_target.h>
// Must follow foreach_target.h.
#include <hwy/highway.h>

HWY_BEFORE_NAMESPACE();
namespace tenfold::kernels::simd::HWY_NAMESPACE::decoding {

namespace hn = hwy::HWY_NAMESPACE;

// Vectors have at most eight lanes, since the shortest run of elements or of scales is eight.
using Ints = hn::CappedTag<std::int32_t, 8>;
using Floats = hn::Rebind<float, Ints>;
using Codes = hn::Vec<Ints>;
using Byte = std::uint8_t;
constexpr unsigned lanes = hn::MaxLanes(Ints());

HWY_INLINE Codes bytes_at(const Byte* at) {
  return hn::PromoteTo(Ints(), hn::LoadU(hn::Rebind<Byte, Ints>(), at));
}

/// The bits that `mask` picks, once they are moved down by `shift`.
HWY_INLINE Codes bits(Codes bytes, unsigned shift, int mask) {
  return hn::And(hn::ShiftRightSame(bytes, static_cast<int>(shift)), hn::Set(Ints(), mask));
}

HWY_INLINE hn::Vec<Floats> scaled(Codes codes, float scale) {
  return hn::Mul(hn::ConvertTo(Floats(), codes), hn::Set(Floats(), scale));
}

HWY_INLINE void put_centred(Codes codes, int zero, float scale, float* out) {
  hn::StoreU(scaled(hn::Sub(codes, hn::Set(Ints(), zero)), scale), Floats(), out);
}

HWY_INLINE void put_shifted(Codes codes, float scale, float offset, float* out) {
  hn::StoreU(hn::Add(scaled(codes, scale), hn::Set(Floats(), offset)), Floats(), out);
}

/// 16 in each lane whose bit of `word` is set.
HWY_INLINE Codes fifth_bits(std::uint32_t word) {
  static constexpr std::array<std::int32_t, 8> powers{1, 2, 4, 8, 16, 32, 64, 128};
  const auto set = hn::TestBit(hn::Set(Ints(), static_cast<std::int32_t>(word)),
                               hn::LoadU(Ints(), powers.data()));
  return hn::IfThenElseZero(set, hn::Set(Ints(), 16));
}

/// Q4_0, Q4_1, Q5_0 and Q5_1: a scale, perhaps a minimum, perhaps fifth bits, then the first
/// sixteen codes in the low nibbles and the rest in the high.
template <unsigned width, bool has_minimum>
HWY_INLINE void nibbles(const Byte* block, float* out) {
  const float scale = half_at(block);
  const float minimum = has_minimum ? half_at(block + 2) : 0;
  const Byte* rest = block + (has_minimum ? 4 : 2);
  const auto high = field_at<std::uint32_t>(rest);
  for (unsigned i = 0; i < 16; i += lanes) {
    const Codes pairs = bytes_at(rest + (width == 5 ? 4 : 0) + i);
    for (unsigned half = 0; half < 2; ++half) {
      Codes codes = bits(pairs, 4 * half, 15);
      if (width == 5) codes = hn::Or(codes, fifth_bits(high >> (16 * half + i)));
      if (has_minimum) {
        put_shifted(codes, scale, minimum, out + 16 * half + i);
      } else {
        put_centred(codes, 1 << (width - 1), scale, out + 16 * half + i);
      }
    }
  }
}

HWY_INLINE void signed_bytes(const Byte* codes, unsigned count, float scale, float* out) {
  const auto* values = reinterpret_cast<const std::int8_t*>(codes);
  for (unsigned i = 0; i < count; i += lanes) {
    const Codes wide =
        hn::PromoteTo(Ints(), hn::LoadU(hn::Rebind<std::int8_t, Ints>(), values + i));
    hn::StoreU(scaled(wide, scale), Floats(), out + i);
  }
}

/// Returns the 2-bit fields of a vector of elements, from `element` on. They are stored in runs of
/// 32 bytes, in which each byte holds four elements that are 32 apart.
HWY_INLINE Codes crumbs(const Byte* runs, unsigned element) {
  return bits(bytes_at(runs + element / 128 * 32 + element % 32), element / 32 % 4 * 2, 3);
}

HWY_INLINE void q2_k(const Byte* block, float* out) {
  const float scale = half_at(block + 80);
  const float minimum = half_at(block + 82);
  for (unsigned group = 0; group < 16; ++group) {
    const float step = scale * static_cast<float>(block[group] & 15);
    const float offset = -(minimum * static_cast<float>(block[group] >> 4));
    for (unsigned i = 0; i < 16; i += lanes)
      put_shifted(crumbs(block + 16, 16 * group + i), step, offset, out + 16 * group + i);
  }
}

HWY_INLINE void q3_k(const Byte* block, float* out) {
  const float scale = half_at(block + 108);
  const Byte* scales = block + 96;
  for (unsigned group = 0; group < 16; ++group) {
    const int low = scales[group % 8] >> group / 8 * 4 & 15;
    const int high = scales[8 + group % 4] >> group / 4 * 2 & 3;
    const float step = scale * static_cast<float>((high << 4 | low) - 32);
    for (unsigned i = 0; i < 16; i += lanes) {
      const Codes third = bits(bytes_at(block + group % 2 * 16 + i), group / 2, 1);
      put_centred(hn::Or(crumbs(block + 32, 16 * group + i), hn::ShiftLeft<2>(third)), 4, step,
                  out + 16 * group + i);
    }
  }
}

/// Q4_K and Q5_K: eight groups, each with a 6-bit scale and a 6-bit minimum.
template <unsigned width>
HWY_INLINE void k_nibbles(const Byte* block, float* out) {
  const auto [scales, minima, shared] = field_at<std::array<std::uint32_t, 3>>(block + 4);
  const auto eight = [](std::uint32_t first, std::uint32_t low) {
    return (first & 0x3f3f3f3f) | std::uint64_t{(low & 0x0f0f0f0f) | (first >> 2 & 0x30303030)}
                                      << 32;
  };
  const std::array factors{eight(scales, shared), eight(minima, shared >> 4)};
  std::array<float, 16> steps{};
  for (unsigned i = 0; i < 2; ++i) {
    signed_bytes(reinterpret_cast<const Byte*>(factors.data()) + 8 * i, 8,
                 i == 0 ? half_at(block) : -half_at(block + 2), steps.data() + 8 * i);
  }
  const Byte* pairs = block + (width == 5 ? 48 : 16);
  for (unsigned group = 0; group < 8; ++group) {
    for (unsigned i = 0; i < 32; i += lanes) {
      Codes codes = bits(bytes_at(pairs + group / 2 * 32 + i), group % 2 * 4, 15);
      if (width == 5)
        codes = hn::Or(codes, hn::ShiftLeft<4>(bits(bytes_at(block + 16 + i), group, 1)));
      put_shifted(codes, steps[group], steps[8 + group], out + 32 * group + i);
    }
  }
}

HWY_INLINE void q6_k(const Byte* block, float* out) {
  std::array<float, 16> steps{};
  signed_bytes(block + 192, 16, half_at(block + 208), steps.data());
#pragma GCC unroll 16
  for (unsigned group = 0; group < 16; ++group) {
    for (unsigned i = 0; i < 16; i += lanes) {
      const Codes low =
          bits(bytes_at(block + group / 8 * 64 + group % 4 * 16 + i), group / 4 % 2 * 4, 15);
      put_centred(hn::Or(low, hn::ShiftLeft<4>(crumbs(block + 128, 16 * group + i))), 32,
                  steps[group], out + 16 * group + i);
    }
  }
}

HWY_INLINE void tq2_0(const Byte* block, float* out) {
  const float scale = half_at(block + 64);
  for (unsigned i = 0; i < 256; i += lanes) put_centred(crumbs(block, i), 1, scale, out + i);
}

HWY_INLINE void q8_0(const Byte* in, float* out) { signed_bytes(in + 2, 32, half_at(in), out); }
HWY_INLINE void q8_1(const Byte* in, float* out) { signed_bytes(in + 4, 32, half_at(in), out); }
HWY_INLINE void q8_k(const Byte* in, float* out) {
  signed_bytes(in + 4, 256, field_at<float>(in), out);
}

template <void (*decode)(const Byte*, float*)>
bool each(const BlockType type, const Byte* HWY_RESTRICT in, float* HWY_RESTRICT out,
          std::size_t count) {
  for (std::size_t i = 0; i < count; ++i) decode(in + i * type.bytes, out + i * type.elements);
  return true;
}

bool any(const BlockType& type, const Byte* in, float* out, std::size_t count) {
  using enum BlockId;
  switch (type.id) {
    case q4_0:
      return each<nibbles<4, false>>(type, in, out, count);
    case q4_1:
      return each<nibbles<4, true>>(type, in, out, count);
    case q5_0:
      return each<nibbles<5, false>>(type, in, out, count);
    case q5_1:
      return each<nibbles<5, true>>(type, in, out, count);
    case q8_0:
      return each<decoding::q8_0>(type, in, out, count);
    case q8_1:
      return each<decoding::q8_1>(type, in, out, count);
    case q2_k:
      return each<decoding::q2_k>(type, in, out, count);
    case q3_k:
      return each<decoding::q3_k>(type, in, out, count);
    case q4_k:
      return each<k_nibbles<4>>(type, in, out, count);
    case q5_k:
      return each<k_nibbles<5>>(type, in, out, count);
    case q6_k:
      return each<decoding::q6_k>(type, in, out, count);
    case q8_k:
      return each<decoding::q8_k>(type, in, out, count);
    case tq2_0:
      return each<decoding::tq2_0>(type, in, out, count);
    default:
      return false;
  }
}

}  // namespace tenfold::kernels::simd::HWY_NAMESPACE::decoding

namespace tenfold::kernels::simd::HWY_NAMESPACE {
bool dequantize_any(const BlockType& type, const std::byte* in, float* out, std::size_t count) {
  return decoding::any(type, reinterpret_cast<const std::uint8_t*>(in), out, count);
}
}  // namespace tenfold::kernels::simd::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace tenfold::kernels::simd {

HWY_EXPORT(dequantize_any);

bool dequantize(const BlockType& type, const std::byte* in, float* out, std::size_t count) {
  return HWY_DYNAMIC_DISPATCH(dequantize_any)(type, in, out, count);
}

}  // namespace tenfold::kernels::simd
#endif
