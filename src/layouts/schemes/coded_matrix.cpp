// A read is cut into tiles: some whole rows, or a part of one row. For each tile the codes and the
// scales that it needs are read at once. Then, row by row, the codes' values are looked up and
// scaled while they are in the fastest cache.
#include "layouts/schemes/coded_matrix.h"

#include <algorithm>
#include <bit>
#include <cstring>
#include <numeric>

#include "core/checked.h"
#include "core/dtype.h"
#include "core/fail.h"
#include "core/shape.h"
#include "io/memory.h"
#include "io/transform.h"
#include "kernels/cast.h"
#include "kernels/code_book.h"
#include "kernels/float_environment.h"
#include "kernels/simd.h"

namespace tenfold::schemes {
namespace {

constexpr std::uint64_t tile_elements = 128 << 10;

/// How a matrix's codes and blocks are counted.
struct Geometry {
  explicit Geometry(const CodedMatrix& matrix)
      : columns(matrix.shape.back()),
        rows(element_count(matrix.shape) / columns),
        matrix_rows(matrix.shape.size() > 2 && matrix.block_rows != 0
                        ? matrix.shape[matrix.shape.size() - 2]
                        : rows),
        block_rows(matrix.block_rows != 0 ? matrix.block_rows : rows),
        block_columns(matrix.block_columns != 0 ? std::min(matrix.block_columns, columns)
                                                : columns),
        rows_in_word(std::max<std::size_t>(matrix.row_shifts.size(), 1)),
        column_bits(matrix.bits * rows_in_word),
        row_size(matrix.codes->size() / std::max<std::uint64_t>(rows / rows_in_word, 1)),
        blocks_in_row(matrix.groups ? matrix.scales->size() / sizeof(float) / rows
                                    : ceil_div(columns, block_columns)) {}

  std::uint64_t block_row_of(std::uint64_t row) const {
    return row / matrix_rows * ceil_div(matrix_rows, block_rows) + row % matrix_rows / block_rows;
  }
  std::uint64_t block_count() const { return (block_row_of(rows - 1) + 1) * blocks_in_row; }

  std::uint64_t columns;
  std::uint64_t rows;
  std::uint64_t matrix_rows;
  std::uint64_t block_rows;
  std::uint64_t block_columns;
  std::uint64_t rows_in_word;
  /// The bits that a column takes in a stored row, and that row's bytes.
  std::uint64_t column_bits;
  std::uint64_t row_size;
  std::uint64_t blocks_in_row;
};

/// Whole rows, or columns of one row. `column` is a multiple of eight, so its code starts a byte.
struct Tile {
  std::uint64_t row;
  std::uint64_t rows;
  std::uint64_t column;
  std::uint64_t columns;
};

/// Elements of a source, in aligned memory. Empty for a null source.
template <class Element>
struct Run {
  Run(const SourcePtr& source, std::uint64_t first, std::uint64_t count)
      : block(io::allocate(source ? count * sizeof(Element) : 0)) {
    if (source) source->read(first * sizeof(Element), block.bytes());
  }
  const Element* at(std::uint64_t position) const {
    return block.size != 0 ? reinterpret_cast<const Element*>(block.data.get()) + position
                           : nullptr;
  }

  io::Block block;
};

class Decoded final : public io::Transform {
 public:
  explicit Decoded(const CodedMatrix& matrix)
      : Transform(inputs_of(matrix), operation_of(matrix),
                  checked_mul(element_count(matrix.shape), sizeof(float)), sizeof(float)),
        matrix_(matrix),
        geometry_(matrix) {}

  Access access() const override {
    Access access = Transform::access();
    access.granularity = std::max(access.granularity, tile_elements * sizeof(float));
    return access;
  }

 private:
  static std::vector<SourcePtr> inputs_of(const CodedMatrix& matrix) {
    std::vector inputs{matrix.codes, matrix.groups, matrix.scales, matrix.zeros, matrix.biases};
    std::erase(inputs, nullptr);
    return inputs;
  }

  static io::Operation operation_of(const CodedMatrix& matrix) {
    io::Operation operation("decode", matrix.bits, matrix.code_type, matrix.high_nibble_first,
                            matrix.row_shifts.size(), matrix.block_rows, matrix.block_columns,
                            matrix.groups != nullptr, matrix.zeros != nullptr,
                            matrix.biases != nullptr);
    std::vector numbers = matrix.book;
    numbers.insert(numbers.end(), {matrix.zero, matrix.factor, matrix.bias});
    for (const float number : numbers)
      operation.parameters.push_back(std::bit_cast<std::uint32_t>(number));
    return std::move(operation).with(matrix.shape);
  }

  void compute(std::uint64_t offset, std::span<std::byte> out) const override {
    const kernels::DefaultFloatEnvironment environment;
    const std::uint64_t columns = geometry_.columns;
    // A server is asked for longer runs than fit a cache.
    const std::uint64_t most =
        std::max(tile_elements, std::min<std::uint64_t>(inner()->access().granularity, 4 << 20));
    for (std::uint64_t first = offset / sizeof(float); !out.empty();) {
      const std::uint64_t wanted = std::min(out.size() / sizeof(float), most);
      const std::uint64_t column = first % columns;
      const std::uint64_t lead = column % 8;
      const Tile tile =
          column == 0 && wanted >= columns
              ? Tile{first / columns, wanted / columns, 0, columns}
              : Tile{first / columns, 1, column - lead, std::min(wanted, columns - column) + lead};
      const auto room = out.first((tile.rows * tile.columns - lead) * sizeof(float));
      if (lead == 0 && io::is_aligned(room.data(), alignof(float))) {
        decode_tile(tile, reinterpret_cast<float*>(room.data()));
      } else {
        std::vector<float> values(tile.rows * tile.columns);
        decode_tile(tile, values.data());
        std::memcpy(room.data(), values.data() + lead, room.size());
      }
      first += room.size() / sizeof(float);
      out = out.subspan(room.size());
    }
  }

  void decode_tile(const Tile& tile, float* out) const {
    const Geometry& counts = geometry_;
    const std::uint64_t last_row = tile.row + tile.rows - 1;
    const std::uint64_t last_column = tile.column + tile.columns - 1;
    const auto code_row = [&](std::uint64_t row) {
      return row / counts.rows_in_word * counts.row_size;
    };
    const std::uint64_t start = code_row(tile.row) + tile.column * counts.column_bits / 8;
    const Run<std::byte> codes(
        matrix_.codes, start,
        code_row(last_row) + ceil_div((last_column + 1) * counts.column_bits, 8) - start);

    const Run<std::int32_t> groups(matrix_.groups, tile.column, tile.columns);
    const bool is_scattered = matrix_.groups && !are_in_order(groups.at(0), tile);
    const auto block_row = [&](std::uint64_t row) {
      return counts.block_row_of(row) * counts.blocks_in_row;
    };
    const std::uint64_t first_block =
        block_row(tile.row) + (is_scattered ? 0 : tile.column / counts.block_columns);
    const std::uint64_t block_count =
        block_row(last_row) +
        (is_scattered ? counts.blocks_in_row : last_column / counts.block_columns + 1) -
        first_block;
    const Run<float> scales(matrix_.scales, first_block, block_count);
    const Run<float> zeros(matrix_.zeros, first_block, block_count);
    const Run<float> biases(matrix_.biases, first_block, block_count);

    const kernels::CodeBook book(matrix_.book, matrix_.book.empty() ? 0 : matrix_.bits,
                                 matrix_.high_nibble_first);
    for (std::uint64_t row = tile.row; row <= last_row; ++row, out += tile.columns) {
      look_up(book, codes.at(code_row(row) - code_row(tile.row)), row, {out, tile.columns});
      if (!matrix_.scales) continue;
      const std::uint64_t block = block_row(row) - block_row(tile.row);
      kernels::simd::apply_scales(
          out, tile.columns,
          {.scales = scales.at(block),
           .zeros = zeros.at(block),
           .biases = biases.at(block),
           .groups = is_scattered ? groups.at(0) : nullptr,
           .lead = counts.block_columns - tile.column % counts.block_columns,
           .group_size = counts.block_columns,
           .zero = matrix_.zero,
           .factor = matrix_.factor,
           .bias = matrix_.bias});
    }
  }

  /// Whether each column is in the block that it would be in without `groups`. Throws if one is in
  /// none.
  bool are_in_order(const std::int32_t* groups, const Tile& tile) const {
    std::uint32_t differences = 0;
    for (std::uint64_t i = 0; i < tile.columns;) {
      const std::uint64_t group = (tile.column + i) / geometry_.block_columns;
      const std::uint64_t end =
          std::min(tile.columns, (group + 1) * geometry_.block_columns - tile.column);
      for (; i < end; ++i)
        differences |= static_cast<std::uint32_t>(groups[i]) ^ static_cast<std::uint32_t>(group);
    }
    if (differences == 0) return true;
    const auto [low, high] = std::ranges::minmax(std::span(groups, tile.columns));
    if (low < 0 || std::cmp_greater_equal(high, geometry_.blocks_in_row))
      reject("its g_idx has the group {}, but there are {}", low < 0 ? low : high,
             geometry_.blocks_in_row);
    return false;
  }

  void look_up(const kernels::CodeBook& book, const std::byte* codes, std::uint64_t row,
               std::span<float> out) const {
    if (!matrix_.row_shifts.empty()) {
      const unsigned shift = matrix_.row_shifts[row % geometry_.rows_in_word];
      if (matrix_.book.empty())
        return kernels::simd::pick_nibbles(reinterpret_cast<const std::uint32_t*>(codes), shift,
                                           out.data(), out.size());
      for (std::size_t i = 0; i < out.size(); ++i)
        out[i] = matrix_.book[static_cast<std::size_t>(codes[i]) >> shift & 15];
    } else if (!matrix_.book.empty()) {
      book.look_up(codes, out);
    } else {
      kernels::cast(matrix_.code_type, {codes, out.size() * matrix_.bits / 8}, DType::float32,
                    std::as_writable_bytes(out), Casting::round);
    }
  }

  CodedMatrix matrix_;
  Geometry geometry_;
};

}  // namespace

Tensor decode(const CodedMatrix& matrix) {
  if (matrix.shape.empty() || element_count(matrix.shape) == 0)
    reject("it has the shape {}, which is no weight's", to_string(matrix.shape));
  const Geometry counts(matrix);
  if (counts.rows % counts.rows_in_word != 0 ||
      matrix.codes->size() != counts.rows / counts.rows_in_word * counts.row_size ||
      counts.row_size < ceil_div(checked_mul(counts.columns, counts.column_bits), 8))
    reject("its codes have {} bytes, which does not fit the shape {}", matrix.codes->size(),
           to_string(matrix.shape));
  for (const SourcePtr& source : {matrix.scales, matrix.zeros, matrix.biases}) {
    if (source && source->size() != counts.block_count() * sizeof(float))
      reject("it has {} scales or zero points, but its shape {} needs {}",
             source->size() / sizeof(float), to_string(matrix.shape), counts.block_count());
  }
  if (matrix.groups && matrix.groups->size() != counts.columns * sizeof(std::int32_t))
    reject("its g_idx does not have one group for each of {} inputs", counts.columns);
  return {matrix.shape, Part{.dtype = DType::float32, .source = std::make_shared<Decoded>(matrix)}};
}

std::vector<float> integer_book(unsigned bits) {
  std::vector<float> book(std::size_t{1} << bits);
  std::iota(book.begin(), book.end(), 0.0F);
  return book;
}

std::vector<float> book_of(DType type) {
  std::vector<std::uint8_t> codes(std::size_t{1} << bit_width(type));
  std::iota(codes.begin(), codes.end(), std::uint8_t{0});
  std::vector<float> book(codes.size());
  kernels::cast(type, std::as_bytes(std::span(codes)), DType::float32,
                std::as_writable_bytes(std::span(book)), Casting::round);
  return book;
}

}  // namespace tenfold::schemes
