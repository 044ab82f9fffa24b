// A K-quant block has 256 values in groups of 16 or 32. It is made in four steps: search for each
// group's scale, round those scales to small integers, round the values by the scales as stored,
// and pack the bits. A block of 32 values is one group, and keeps the codes of its search.
#include "kernels/searched_blocks.h"

#include <algorithm>
#include <array>
#include <cmath>
#include <cstring>

#include "kernels/block_fields.h"
#include "kernels/block_scales.h"
#include "kernels/simd.h"
#include "kernels/simd_search.h"

namespace tenfold::kernels {
namespace {

using simd::Fit;
using simd::Weighting;
using Octet = std::uint8_t;

/// The values that are worked on at once.
constexpr std::size_t batch_size = 2048;
constexpr std::size_t most_groups = batch_size / 16;
/// No block holds a larger magnitude: Q6_K has 32 codes times a scale of 128 times a float16.
constexpr float largest_value = 0x1p28F;

struct Encoding {
  BlockId id;
  unsigned group_size;
  /// The least and the largest code. A type has minima if `low` is 0.
  int low;
  int high;
  /// How many codes a group's scale has; 0 if the block is one group.
  int scale_codes;
  /// What the mean square is multiplied by to weigh importance.
  float variance_factor;
  /// The search without importance.
  Weighting weighting = Weighting::square;
  simd::RangeSearch search{};
};

constexpr auto encodings = std::to_array<Encoding>({
    {BlockId::q2_k, 16, 0, 3, 16, 1, Weighting::magnitude, {3, -0.5F, 0.1F, 15, true}},
    {BlockId::q3_k, 16, -4, 3, 64, 2},
    {BlockId::q4_k, 32, 0, 15, 64, 2, Weighting::magnitude_and_rms, {15, -1, 0.1F, 20}},
    {BlockId::q5_k, 32, 0, 31, 64, 2, Weighting::magnitude_and_rms, {31, -0.5F, 0.1F, 15}},
    {BlockId::q6_k, 16, -32, 31, 256, 0},
    {BlockId::q4_0, 32, -8, 7, 0, 1},
    {BlockId::q4_1, 32, 0, 15, 0, 1},
    {BlockId::q5_0, 32, -16, 15, 0, 1},
    {BlockId::q5_1, 32, 0, 31, 0, 1},
});

float variance_of(std::span<const float> values, float factor) {
  float sum = 0;
  for (const float value : values) sum += value * value;
  return factor * sum / static_cast<float>(values.size());
}

/// Takes `bits` bits from bit `shift` of each code. Codes that are `stride` apart share a byte.
template <unsigned bits, unsigned stride>
void pack(const Octet* codes, unsigned count, unsigned shift, Octet* out) {
  constexpr unsigned in_byte = 8 / bits;
  for (unsigned done = 0; done < count; done += stride * in_byte, out += stride) {
    std::array<Octet, stride> bytes{};
    for (unsigned k = 0; k < in_byte; ++k) {
      for (unsigned i = 0; i < stride; ++i)
        bytes[i] |= static_cast<Octet>((codes[done + k * stride + i] >> shift & ((1U << bits) - 1))
                                       << k * bits);
    }
    std::memcpy(out, bytes.data(), stride);
  }
}

/// A block before its bits are packed.
struct Unpacked {
  std::array<Octet, 16> scales{};
  std::array<Octet, 16> minima{};
  /// The float16 factors of the scales and of the minima.
  std::array<std::uint16_t, 2> factors{};
};

void pack_small(const Encoding& encoding, const Unpacked& block, const Octet* codes, Octet* out) {
  const std::size_t lead = encoding.low == 0 ? 4 : 2;
  std::memcpy(out, block.factors.data(), lead);
  const bool has_fifth_bits = encoding.high - encoding.low == 31;
  if (has_fifth_bits) pack<1, 1>(codes, 32, 4, out + lead);
  pack<4, 16>(codes, 32, 0, out + lead + (has_fifth_bits ? 4 : 0));
}

void pack_block(const Encoding& encoding, const Unpacked& block, const Octet* codes, Octet* out) {
  const auto& [scales, minima, factors] = block;
  if (encoding.id == BlockId::q2_k) {
    for (unsigned i = 0; i < 16; ++i) out[i] = static_cast<Octet>(scales[i] | minima[i] << 4);
    pack<2, 32>(codes, 256, 0, out + 16);
    std::memcpy(out + 80, factors.data(), 4);
  } else if (encoding.id == BlockId::q3_k) {
    pack<1, 32>(codes, 256, 2, out);
    pack<2, 32>(codes, 256, 0, out + 32);
    pack<4, 8>(scales.data(), 16, 0, out + 96);
    pack<2, 4>(scales.data(), 16, 4, out + 104);
    std::memcpy(out + 108, factors.data(), 2);
  } else if (encoding.id == BlockId::q6_k) {
    pack<4, 64>(codes, 256, 0, out);
    pack<2, 32>(codes, 256, 4, out + 128);
    std::memcpy(out + 192, scales.data(), 16);
    std::memcpy(out + 208, factors.data(), 2);
  } else if (encoding.scale_codes != 0) {
    std::memcpy(out, factors.data(), 4);
    for (unsigned i = 0; i < 4; ++i) {
      out[4 + i] = static_cast<Octet>(scales[i] | scales[i + 4] >> 4 << 6);
      out[8 + i] = static_cast<Octet>(minima[i] | minima[i + 4] >> 4 << 6);
      out[12 + i] = static_cast<Octet>((scales[i + 4] & 15) | minima[i + 4] << 4);
    }
    if (encoding.id == BlockId::q5_k) pack<1, 32>(codes, 256, 4, out + 16);
    pack<4, 32>(codes, 256, 0, out + (encoding.id == BlockId::q5_k ? 48 : 16));
  } else {
    pack_small(encoding, block, codes, out);
  }
}

class Encoder {
 public:
  Encoder(const BlockType& type, std::span<const float> row, std::span<const float> importance)
      : type_(type),
        encoding_(*std::ranges::find(encodings, type.id, &Encoding::id)),
        groups_in_block_(type.elements / encoding_.group_size),
        row_(row),
        importance_(importance),
        row_variance_(encoding_.scale_codes == 0 ? variance_of(row, 1) : 0) {}

  /// Encodes the batch that starts at this value. Returns as `search_blocks` does.
  std::optional<std::size_t> encode(std::size_t first, Octet* out) {
    const std::size_t count = std::min(batch_size, row_.size() - first) / type_.elements;
    for (std::size_t i = 0; i < count; ++i) {
      if (!(simd::largest_magnitude(&row_[first + i * type_.elements], type_.elements) <
            largest_value))
        return first / type_.elements + i;
    }
    const simd::Groups groups = search(first, count * groups_in_block_);
    for (std::size_t i = 0; i < count; ++i) {
      if (!settle_scales(i)) return first / type_.elements + i;
    }
    if (!refines()) keep_searched_codes(groups);
    simd::round_to_steps(groups, steps_.data(), encoding_.low, encoding_.high, codes_.data());
    for (std::size_t i = 0; i < count; ++i, out += type_.bytes) {
      pack_block(encoding_, blocks_[i], &codes_[i * type_.elements], out);
      if (is_empty_[i]) std::memset(out, 0, type_.bytes);
    }
    return std::nullopt;
  }

 private:
  bool refines() const { return encoding_.id == BlockId::q3_k && importance_.empty(); }

  simd::Groups search(std::size_t first, std::size_t count) {
    simd::Groups groups{&row_[first], count, encoding_.group_size, encoding_.weighting};
    simd::RangeSearch range = encoding_.search;
    if (!importance_.empty()) {
      groups.weighting = encoding_.variance_factor != 0 ? Weighting::importance_and_magnitude
                                                        : Weighting::importance;
      groups.importance = &importance_[first];
      groups.variances = variances_.data();
      range = {encoding_.high, -0.9F, 0.05F, 36};
      for (std::size_t i = 0; i < count && encoding_.variance_factor != 0; i += groups_in_block_) {
        const auto block = row_.subspan(first + i * encoding_.group_size, type_.elements);
        std::fill_n(
            &variances_[i], groups_in_block_,
            groups_in_block_ == 1 ? row_variance_ : variance_of(block, encoding_.variance_factor));
      }
    }
    if (encoding_.low == 0) {
      simd::fit_range(groups, range, fits_.data());
    } else if (refines()) {
      simd::refine_symmetric(groups, -encoding_.low, fits_.data(), codes_.data());
    } else {
      simd::fit_symmetric(groups, -encoding_.low, fits_.data());
    }
    return groups;
  }

  static void searched_codes(const Fit& fit, std::span<const float> values, int low, int high,
                             Octet* out) {
    for (const float value : values) {
      const int code =
          std::clamp(simd::nearest(fit.inverse * (value - fit.origin)), low, high) - low;
      *out++ = static_cast<Octet>(fit.inverse != 0 ? code : 0);
    }
  }

  /// A group whose stored scale is 0 is not rounded again.
  void keep_searched_codes(const simd::Groups& groups) {
    for (std::size_t i = 0; i < groups.count; ++i) {
      if (steps_[i].step == 0)
        searched_codes(fits_[i], {groups.values + i * groups.size, groups.size}, encoding_.low,
                       encoding_.high, &codes_[i * groups.size]);
    }
  }

  /// Rounds one field of a block's fits, times `sign`, to codes and a factor.
  BlockScales round_scales(const Fit* fits, float Fit::* field, float sign) const {
    std::array<float, 16> values{};
    std::array<float, 16> weights{};
    for (std::size_t i = 0; i < groups_in_block_; ++i) {
      values[i] = sign * (fits[i].*field);
      weights[i] = fits[i].weight;
    }
    const auto scales = std::span(values).first(groups_in_block_);
    const int half = encoding_.scale_codes / 2;
    if (encoding_.low == 0)
      return importance_.empty() ? scale_to_largest(scales, 2 * half - 1)
                                 : scale_by_weight(scales, weights, 2 * half - 1);
    if (encoding_.id == BlockId::q6_k) return scale_to_extreme(scales, half, 1e-15F);
    BlockScales result;
    std::array<Octet, 16> codes{};
    if (importance_.empty()) {
      result = scale_to_extreme(scales, half, 0);
      if (std::ranges::count(scales, 0.0F) == 16) result.codes.fill(-half);
      return result;
    }
    Fit fit{};
    simd::fit_symmetric({values.data(), 1, 16, Weighting::importance, weights.data()}, half, &fit);
    searched_codes(fit, scales, -half, half - 1, codes.data());
    std::ranges::transform(codes, result.codes.begin(), [&](int code) { return code - half; });
    result.factor = fit.scale;
    return result;
  }

  /// Sets a block's stored scales, and its groups' steps. False if a factor is no finite float16.
  bool settle_scales(std::size_t number) {
    const Fit* const fits = &fits_[number * groups_in_block_];
    BlockScales scales{fits->scale};
    BlockScales minima{fits->minimum};
    if (groups_in_block_ != 1) scales = round_scales(fits, &Fit::scale, 1);
    if (groups_in_block_ != 1 && encoding_.low == 0) minima = round_scales(fits, &Fit::minimum, -1);
    is_empty_[number] = encoding_.id == BlockId::q6_k && scales.factor == 0;

    Unpacked& block = blocks_[number];
    const std::array factors{scales.factor, minima.factor};
    if (simd::narrow(half_, factors.data(), reinterpret_cast<std::byte*>(block.factors.data()),
                     2) >= half_.overflow_from)
      return false;
    for (std::size_t i = 0; i < groups_in_block_; ++i) {
      int scale = scales.codes[i];
      int minimum = minima.codes[i];
      if (encoding_.id == BlockId::q2_k) {
        // They share a byte, and a scale that has wrapped around spills into the minimum.
        minimum = (minimum | scale >> 4) & 15;
        scale &= 15;
      } else if (encoding_.low == 0) {
        scale = std::min(scale, 63);
        minimum = std::min(minimum, 63);
      }
      block.scales[i] = static_cast<Octet>(encoding_.id == BlockId::q3_k ? scale + 32 : scale);
      block.minima[i] = static_cast<Octet>(minimum);
      steps_[number * groups_in_block_ + i] = {
          from_half(block.factors[0]) * static_cast<float>(scale),
          from_half(block.factors[1]) * static_cast<float>(minimum)};
    }
    return true;
  }

  const BlockType& type_;
  const Encoding& encoding_;
  std::size_t groups_in_block_;
  std::span<const float> row_;
  std::span<const float> importance_;
  float row_variance_;
  SmallFloat half_{DType::float16};

  std::array<float, most_groups> variances_{};
  std::array<Fit, most_groups> fits_{};
  std::array<simd::Step, most_groups> steps_{};
  std::array<Octet, batch_size> codes_{};
  std::array<Unpacked, batch_size / 32> blocks_{};
  /// Q6_K stores a block of tiny values as all zero bits.
  std::array<bool, batch_size / 32> is_empty_{};
};

}  // namespace

std::optional<std::size_t> search_blocks(const BlockType& type, std::span<const float> values,
                                         std::span<const float> importance, std::byte* out) {
  Encoder encoder(type, values, importance);
  for (std::size_t done = 0; done < values.size(); done += batch_size) {
    if (const auto fault =
            encoder.encode(done, reinterpret_cast<Octet*>(out) + done / type.elements * type.bytes))
      return fault;
  }
  return std::nullopt;
}

}  // namespace tenfold::kernels
