// compressed-tensors stores a weight as `weight` in int8 or FP8, or as `weight_packed`: integers in
// a stream along each row, or E2M1 codes. Its config has groups of layers with different settings.
// A weight takes those of the one group that its tensors' shapes fit.
#include <algorithm>
#include <array>
#include <optional>
#include <set>

#include "core/checked.h"
#include "core/dtype.h"
#include "core/fail.h"
#include "kernels/float_environment.h"
#include "layouts/schemes/scheme.h"

namespace tenfold::schemes {
namespace {

struct Blocks {
  unsigned bits;
  /// 0 for one scale in all, or one for each row.
  std::uint64_t rows = 0;
  std::uint64_t columns = 0;

  auto operator<=>(const Blocks& other) const = default;
};

void check_format(const std::string& format) {
  constexpr std::array known{"pack-quantized",  "int-quantized",        "float-quantized",
                             "naive-quantized", "nvfp4-pack-quantized", "mxfp4-pack-quantized",
                             "mxfp8-quantized", "mixed-precision"};
  if (!format.empty() && std::ranges::count(known, format) == 0)
    refuse_variant("compressed-tensors", format);
}

std::set<Blocks> settings_in(const Config& config) {
  check_format(config.text("format"));
  if (const std::string sparsity = config.section("sparsity_config").text("format", "dense");
      sparsity != "dense")
    refuse_variant("compressed-tensors", sparsity);
  if (!config.section("transform_config").empty())
    refuse_variant("compressed-tensors", "transform_config");
  std::set<Blocks> settings;
  const Config groups = config.section("config_groups");
  for (const auto& [name, value] : groups.fields()) {
    const Config group = groups.section(name.as_string());
    const Config weights = group.section("weights");
    if (weights.empty()) continue;
    check_format(group.text("format"));
    const std::int64_t bits = weights.integer("num_bits", 8);
    if (bits < 1 || bits > 8) refuse_variant("compressed-tensors", fmt::format("{} bits", bits));
    Blocks blocks{.bits = static_cast<unsigned>(bits)};
    if (const auto lengths = weights.lengths("block_structure"); lengths.size() == 2)
      blocks = {blocks.bits, lengths[0], lengths[1]};
    if (const auto size = weights.integer("group_size", 0); size > 0)
      blocks = {blocks.bits, 1, static_cast<std::uint64_t>(size)};
    settings.insert(blocks);
  }
  return settings;
}

/// The codes as one group's settings would read them; nothing if those do not fit.
std::optional<CodedMatrix> read_as(const Blocks& blocks, const Tensor& codes, const Tensor& scales,
                                   const std::optional<Shape>& packed_shape) {
  if (packed_shape) {
    Shape words = *packed_shape;
    words.back() = ceil_div(checked_mul(words.back(), blocks.bits), 32);
    if (codes.shape() != words || codes.dtype() != DType::int32) return std::nullopt;
  }
  CodedMatrix matrix =
      packed_shape ? integer_codes(codes, blocks.bits, *packed_shape) : plain_codes(codes);
  // Packed codes are biased, not two's complement.
  if (packed_shape) matrix.zero = static_cast<float>(1U << (blocks.bits - 1));
  if (blocks.rows == 0)
    return set_whole_row_scales(matrix, scales) ? std::optional(matrix) : std::nullopt;
  if (!fits_blocks(matrix.shape, scales, blocks.rows, blocks.columns)) return std::nullopt;
  set_scales(matrix, scales, blocks.rows, blocks.columns);
  return matrix;
}

/// Whether two readings of the same tensors give the same values.
bool read_alike(const CodedMatrix& a, const CodedMatrix& b) {
  const auto columns = [](const CodedMatrix& each) {
    return each.block_columns == 0 ? each.shape.back()
                                   : std::min(each.block_columns, each.shape.back());
  };
  return a.bits == b.bits && (a.scales->size() == sizeof(float) ||
                              (a.block_rows == b.block_rows && columns(a) == columns(b)));
}

void add_zero_points(Weight& weight, CodedMatrix& matrix, const Tensor& scales) {
  const Tensor* zeros = weight.find(weight.name() + "_zero_point");
  if (zeros == nullptr) return;
  if (zeros->dtype() != DType::int32) {
    matrix.zeros = stored(weight.at(weight.name() + "_zero_point", scales.shape())
                              .astype(DType::float32, Casting::round));
    return;
  }
  // These are packed down the columns, with the same bias as the codes.
  Shape grid = scales.shape();
  if (grid.size() < 2)
    reject("its zero points are packed, but its scales have the shape {}", to_string(grid));
  Shape words = grid;
  words[words.size() - 2] = ceil_div(words[words.size() - 2] * matrix.bits, 32);
  std::iter_swap(grid.end() - 1, grid.end() - 2);
  const Tensor rows = weight.transposed(weight.at(weight.name() + "_zero_point", words));
  matrix.zeros = stored(weight.transposed(decode(integer_codes(rows, matrix.bits, grid))));
  matrix.zero = 0;
}

Tensor decode_fp4(Weight& weight, const Tensor& packed, const Tensor& scales) {
  if (scales.dtype() == DType::uint8) {
    CodedMatrix matrix = fp4_codes(packed);
    set_scales(matrix, scales, 1, 32);
    return decode(matrix);
  }
  const kernels::DefaultFloatEnvironment environment;
  const float divisor = weight.number(weight.name() + "_global_scale");
  std::vector<float> book = book_of(DType::float8_e4m3fn);
  for (float& value : book) value /= divisor;
  return decode(nvfp4(packed, scales, book));
}

}  // namespace

Tensor decode_compressed_tensors(Weight& weight) {
  const std::set<Blocks> settings = settings_in(weight.config());
  const Tensor* packed = weight.find(weight.name() + "_packed");
  const Tensor& codes = packed != nullptr ? *packed : weight.at(weight.name());
  const Tensor& scales = weight.at(weight.name() + "_scale");
  const Tensor* lengths = packed != nullptr && codes.dtype() != DType::uint8
                              ? &weight.at(weight.name() + "_shape", {codes.shape().size()})
                              : weight.find(weight.name() + "_shape");
  if (packed != nullptr && codes.dtype() == DType::uint8) return decode_fp4(weight, codes, scales);
  if (packed == nullptr && bit_width(codes.dtype()) != 8)
    refuse_variant("compressed-tensors", "weights that are not compressed yet");
  if (codes.shape().empty()) reject("its codes have no axes");

  const auto shape =
      packed != nullptr ? std::optional(lengths->to_vector<std::uint64_t>()) : std::nullopt;
  std::optional<CodedMatrix> matrix;
  for (const Blocks& blocks : settings) {
    const auto reading = read_as(blocks, codes, scales, shape);
    if (reading && matrix && !read_alike(*reading, *matrix))
      fail(ErrorKind::unsupported,
           "it fits several of the config's groups, which would give different values");
    if (reading) matrix = reading;
  }
  if (!matrix)
    reject("its codes {} and scales {} fit no group of the config{}", to_string(codes.shape()),
           to_string(scales.shape()), shape ? ", at the shape " + to_string(*shape) : "");
  add_zero_points(weight, *matrix, scales);
  if (const Tensor* groups = weight.find(weight.name() + "_g_idx")) {
    if (matrix->block_rows != 1) reject("it has a g_idx, but no groups");
    matrix->groups = stored(groups->astype(DType::int32));
  }
  return decode(*matrix);
}

}  // namespace tenfold::schemes
