// compressed-tensors works in the weight's own type: it rounds the scale, max(|w|) / 448, to that
// type, and each quotient too before it becomes FP8. A float32 quotient would change some codes.
#include "layouts/schemes/fp8_encoder.h"

#include <algorithm>
#include <cmath>

#include "core/checked.h"
#include "core/dtype.h"
#include "core/fail.h"
#include "io/deferred.h"
#include "io/job.h"
#include "io/transform.h"
#include "kernels/cast.h"
#include "kernels/float_environment.h"
#include "kernels/simd.h"

namespace tenfold::schemes {
namespace {

constexpr float largest_code = 448;

struct Grid {
  std::uint64_t rows;
  std::uint64_t columns;
  std::uint64_t block_rows;
  std::uint64_t block_columns;

  Shape shape() const { return {ceil_div(rows, block_rows), ceil_div(columns, block_columns)}; }
};

void round_to(DType type, std::span<float> values, std::vector<std::byte>& scratch) {
  if (type == DType::float32) return;
  scratch.resize(values.size() * item_size(type));
  kernels::cast(DType::float32, std::as_bytes(values), type, scratch, Casting::saturate);
  kernels::cast(type, scratch, DType::float32, std::as_writable_bytes(values), Casting::round);
}

/// Raises each block's entry in `largest` to the largest magnitude in these whole rows.
void scan_rows(std::span<const float> values, std::uint64_t first_row, const Grid& grid,
               std::vector<float>& largest) {
  const std::uint64_t across = ceil_div(grid.columns, grid.block_columns);
  for (std::uint64_t row = first_row; !values.empty();
       ++row, values = values.subspan(grid.columns)) {
    for (std::uint64_t column = 0; column < grid.columns; column += grid.block_columns) {
      const float here = kernels::simd::largest_magnitude(
          &values[column], std::min(grid.block_columns, grid.columns - column));
      if (!std::isfinite(here)) {
        const auto at = static_cast<std::uint64_t>(
            std::ranges::find_if_not(values, [](float value) { return std::isfinite(value); }) -
            values.begin());
        const std::uint64_t index = row * grid.columns + at;
        throw CastError(fmt::format("element {} ({}) cannot be quantized", index, values[at]),
                        index, CastReason::out_of_range);
      }
      float& most = largest[row / grid.block_rows * across + column / grid.block_columns];
      most = std::max(most, here);
    }
  }
}

std::vector<float> compute_scales(const ByteSource& floats, DType type, const Grid& grid,
                                  unsigned threads) {
  std::vector<float> scales(grid.shape()[0] * grid.shape()[1]);
  constexpr std::uint64_t band_rows = 128;  // Whole blocks, so that no two threads share a scale.
  const Execution execution{.threads = floats.access().sequential ? 1 : threads};
  io::Job(execution, floats.size()).for_each(ceil_div(grid.rows, band_rows), [&](std::size_t band) {
    const std::uint64_t step =
        std::max<std::uint64_t>(1, std::max<std::uint64_t>(floats.access().granularity, 512 << 10) /
                                       sizeof(float) / grid.columns);
    const std::uint64_t end = std::min(grid.rows, (band + 1) * band_rows);
    std::vector<float> values;
    for (std::uint64_t row = band * band_rows; row < end; row += step) {
      values.resize(std::min(step, end - row) * grid.columns);
      floats.read(row * grid.columns * sizeof(float), std::as_writable_bytes(std::span(values)));
      scan_rows(values, row, grid, scales);
    }
  });
  io::Job::poll();
  const kernels::DefaultFloatEnvironment environment;
  for (float& scale : scales) scale /= largest_code;
  std::vector<std::byte> scratch;
  round_to(type, scales, scratch);
  // A scale of 0 could not be divided by, so it becomes the type's epsilon.
  std::ranges::replace(scales, 0.0F,
                       std::ldexp(1.0F, -static_cast<int>(info(type).format.mantissa_bits)));
  return scales;
}

class Fp8Codes final : public io::BlockMap {
 public:
  Fp8Codes(const SourcePtr& floats, SourcePtr scales, DType type, const Grid& grid)
      : BlockMap(floats,
                 io::Operation("to FP8", type, grid.columns, grid.block_rows, grid.block_columns),
                 {.in = sizeof(float), .out = 1, .in_alignment = alignof(float)}),
        scales_(std::move(scales)),
        type_(type),
        grid_(grid) {}

 private:
  void map(std::uint64_t first, std::span<const std::byte> in,
           std::span<std::byte> out) const override {
    const kernels::DefaultFloatEnvironment environment;
    const std::uint64_t across = ceil_div(grid_.columns, grid_.block_columns);
    const auto block_row = [&](std::uint64_t index) {
      return index / grid_.columns / grid_.block_rows;
    };
    std::vector<float> scales((block_row(first + out.size() - 1) - block_row(first) + 1) * across);
    scales_->read(block_row(first) * across * sizeof(float),
                  std::as_writable_bytes(std::span(scales)));

    const auto* const given = reinterpret_cast<const float*>(in.data());
    std::vector<float> values(given, given + out.size());
    for (std::uint64_t done = 0; done < values.size();) {
      const std::uint64_t column = (first + done) % grid_.columns;
      const std::uint64_t count = std::min({grid_.block_columns - column % grid_.block_columns,
                                            grid_.columns - column, values.size() - done});
      const float scale = scales[(block_row(first + done) - block_row(first)) * across +
                                 column / grid_.block_columns];
      kernels::simd::divide_and_clamp(&values[done], count, scale, largest_code);
      done += count;
    }
    std::vector<std::byte> scratch;
    round_to(type_, values, scratch);
    // The library adds a zero point of 0, which turns -0 into +0.
    for (float& value : values) value += 0.0F;
    kernels::cast(DType::float32, std::as_bytes(std::span(values)), DType::float8_e4m3fn, out,
                  Casting::saturate);
  }

  SourcePtr scales_;
  DType type_;
  Grid grid_;
};

}  // namespace

Fp8Weight encode_fp8(const Tensor& matrix, std::uint64_t block_size, unsigned threads) {
  const Shape& shape = matrix.shape();
  const Grid grid{shape[0], shape[1], block_size != 0 ? block_size : 1,
                  block_size != 0 ? block_size : shape[1]};
  const DType type = matrix.dtype();
  const SourcePtr floats = matrix.astype(DType::float32).parts()[0].source;
  const SourcePtr scales =
      io::deferred(grid.shape()[0] * grid.shape()[1] * sizeof(float), io::open_once([=] {
                     return make_source(Buffer(compute_scales(*floats, type, grid, threads)));
                   }));
  return {{shape, Part{.dtype = DType::float8_e4m3fn,
                       .source = std::make_shared<Fp8Codes>(floats, scales, type, grid)}},
          Tensor(grid.shape(), Part{.dtype = DType::float32, .source = scales}).astype(type)};
}

}  // namespace tenfold::schemes
