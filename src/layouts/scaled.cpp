// The values of the layouts whose elements lie in groups, each with a scale.
#include <tenfold/tensor.h>

#include <algorithm>
#include <cmath>
#include <cstring>

#include "core/checked.h"
#include "core/text.h"
#include "io/transform.h"
#include "layouts/grouped.h"
#include "model/layout.h"

namespace tenfold {
namespace {

/// A part's elements as float64.
SourcePtr numbers_in(const Tensor& part) {
  return part.astype(DType::float64, Casting::round).parts()[0].source;
}

/// The same, rounded to float32 on the way.
SourcePtr floats_in(const Tensor& part) {
  return numbers_in(part.astype(DType::float32, Casting::round));
}

/// Packed integer codes as float64.
class Codes final : public io::BlockMap {
 public:
  Codes(const Part& part, Packing packing)
      : BlockMap(part.source,
                 io::Operation("codes", packing.bits, packing.word_size, packing.msb_first,
                               packing.is_signed),
                 {.in = packing.word_size,
                  .out = packing.word_size * 8 / packing.bits * sizeof(double),
                  .out_alignment = alignof(double)}),
        packing_(packing) {}

 private:
  void map(std::uint64_t /*first*/, std::span<const std::byte> in,
           std::span<std::byte> out) const override {
    const auto [bits, word_size, msb_first, is_signed] = packing_;
    const unsigned per_word = word_size * 8 / bits;
    const std::span values(reinterpret_cast<double*>(out.data()), out.size() / sizeof(double));
    for (std::uint64_t i = 0; i < values.size(); ++i) {
      // Codes never cross a byte, since their widths divide eight.
      const std::uint64_t bit = (i ^ (msb_first ? per_word - 1 : 0)) * bits;
      const int code = static_cast<int>(in[bit / 8] >> bit % 8) & ((1 << bits) - 1);
      values[i] = is_signed && code >> (bits - 1) != 0 ? code - (1 << bits) : code;
    }
  }

  Packing packing_;
};

/// What a quantized tensor's values are made from. The sources hold float64.
struct Factors {
  Grouping grouping;
  SourcePtr elements;
  SourcePtr scales;
  /// Null if every group has the zero `implied_zero`.
  SourcePtr zeros{};
  std::int64_t implied_zero = 0;
  /// The elements are fixed-point numbers with this many bits after the point.
  int fraction_bits = 0;
};

/// `(element - zero) * scale`, with a zero and a scale for each group. The difference and the
/// product are each rounded to float32.
class Scaled final : public io::Transform {
 public:
  Scaled(std::uint64_t count, const Factors& factors)
      : Transform(
            factors.zeros ? std::vector{factors.elements, factors.scales, factors.zeros}
                          : std::vector{factors.elements, factors.scales},
            io::Operation("scale", factors.grouping.along, factors.grouping.inner,
                          factors.grouping.group_size, factors.implied_zero, factors.fraction_bits),
            checked_mul(count, sizeof(float)), sizeof(float)),
        factors_(factors) {}

 private:
  static std::vector<double> read(const ByteSource& numbers, std::uint64_t first,
                                  std::uint64_t count) {
    std::vector<double> values(count);
    numbers.read(first * sizeof(double), std::as_writable_bytes(std::span(values)));
    return values;
  }

  void compute(std::uint64_t offset, std::span<std::byte> out) const override {
    const double unit = std::ldexp(1.0, -factors_.fraction_bits);
    for (std::uint64_t first = offset / sizeof(float); !out.empty();) {
      const auto elements = read(*factors_.elements, first,
                                 std::min<std::uint64_t>(out.size() / sizeof(float), 1 << 16));
      std::vector<float> values(elements.size());
      std::vector<std::uint64_t> groups(values.size());
      for (std::uint64_t& group : groups) group = factors_.grouping.group_of(first++);
      const auto [low, high] = std::ranges::minmax(groups);
      const auto scales = read(*factors_.scales, low, high - low + 1);
      const auto zeros =
          factors_.zeros ? read(*factors_.zeros, low, scales.size())
                         : std::vector(scales.size(), static_cast<double>(factors_.implied_zero));
      for (std::size_t i = 0; i < values.size(); ++i) {
        const auto difference = static_cast<float>(elements[i] * unit - zeros[groups[i] - low]);
        values[i] = static_cast<float>(difference * scales[groups[i] - low]);
      }
      std::memcpy(out.data(), values.data(), values.size() * sizeof(float));
      out = out.subspan(values.size() * sizeof(float));
    }
  }

  Factors factors_;
};

Tensor scaled(const Tensor& tensor, const Factors& factors) {
  return {tensor.shape(), Part{.dtype = DType::float32,
                               .source = std::make_shared<Scaled>(tensor.size(), factors)}};
}

}  // namespace

Tensor decode_mx(const Tensor& tensor) {
  const Part& data = tensor.part("data");
  if (data.opaque)
    fail(ErrorKind::unsupported, "cannot dequantize elements of {}", describe_type(data));
  // OCP's MXINT8 element has six bits after the point.
  return scaled(tensor, Factors{.grouping = parse_mx(tensor),
                                .elements = numbers_in(tensor.part_values("data")),
                                .scales = floats_in(tensor.part_values("scales")),
                                .fraction_bits = data.dtype == DType::int8 ? 6 : 0});
}

Tensor decode_quant_group(const Tensor& tensor) {
  const QuantGroup scheme = parse_quant_group(tensor);
  Factors factors{.grouping = scheme.grouping,
                  .elements = std::make_shared<Codes>(tensor.part("data"), scheme.packing),
                  .scales = floats_in(tensor.part_values("scales")),
                  .implied_zero = scheme.implied_zero};
  if (scheme.has_zeros)
    factors.zeros = scheme.zeros_are_packed
                        ? std::make_shared<Codes>(tensor.part("zeros"), scheme.packing)
                        : floats_in(tensor.part_values("zeros"));
  return scaled(tensor, factors);
}

Tensor decode_affine(const Tensor& tensor) {
  // torch rounds a whole tensor's scale to float32 first, and a channel's not at all.
  const Tensor scales = tensor.part_values("scales");
  const bool is_per_channel = tensor.attributes().find("axis") != nullptr;
  return scaled(tensor, Factors{.grouping = parse_affine(tensor),
                                .elements = numbers_in(tensor.part_values("data")),
                                .scales = is_per_channel ? numbers_in(scales) : floats_in(scales),
                                .zeros = numbers_in(tensor.part_values("zeros"))});
}

}  // namespace tenfold
