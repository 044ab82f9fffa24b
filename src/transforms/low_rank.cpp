#include "transforms/low_rank.h"

#include <algorithm>
#include <bit>
#include <cmath>
#include <cstring>

#include "core/checked.h"
#include "io/deferred.h"
#include "io/memory.h"
#include "io/read.h"
#include "io/transform.h"
#include "kernels/dot.h"
#include "kernels/float_environment.h"
#include "kernels/simd.h"

namespace tenfold::transforms {
namespace {

SourcePtr floats_of(const Tensor& tensor) {
  return tensor.astype(DType::float32, Casting::round).parts()[0].source;
}

/// Reads whole rows of its first input, which is float32, and changes them in place.
class RowEdit : public io::Transform {
 public:
  RowEdit(const std::vector<SourcePtr>& inputs, io::Operation operation, std::uint64_t columns)
      : Transform(inputs, std::move(operation), inputs[0]->size(), columns * sizeof(float)),
        columns_(columns) {}

  /// The other inputs are small, so only the weight counts. Readers are asked for many rows at
  /// once, since each read goes through the whole of a right factor.
  Access access() const final {
    const Access of_weight = inner()->access();
    return {of_weight.sequential, std::max(of_weight.granularity, 16 * columns_ * sizeof(float))};
  }

 protected:
  virtual void edit(std::uint64_t first_row, std::span<float> rows) const = 0;

  std::uint64_t columns() const { return columns_; }

 private:
  void compute(std::uint64_t offset, std::span<std::byte> out) const final {
    const kernels::DefaultFloatEnvironment environment;
    const bool copies = !io::is_aligned(out.data(), alignof(float));
    const io::Block aligned = copies ? io::allocate(out.size()) : io::Block{};
    const std::span<std::byte> room = copies ? aligned.bytes() : out;
    inner()->read(offset, room);
    edit(offset / sizeof(float) / columns_,
         {reinterpret_cast<float*>(room.data()), room.size() / sizeof(float)});
    if (copies) std::memcpy(out.data(), room.data(), out.size());
  }

  std::uint64_t columns_;
};

class LowRankSum final : public RowEdit {
 public:
  /// An update, with its tensors as float32.
  struct Term {
    SourcePtr left;
    SourcePtr right;
    SourcePtr lengths;  ///< May be null.
    std::uint64_t first_row;
    std::uint64_t rows;
    std::uint64_t rank;
    float scale;
    std::uint64_t cache_owner;
  };

  LowRankSum(const std::vector<SourcePtr>& inputs, io::Operation operation, std::uint64_t columns,
             std::vector<Term> terms, std::shared_ptr<io::ChunkCache> cache)
      : RowEdit(inputs, std::move(operation), columns),
        terms_(std::move(terms)),
        cache_(std::move(cache)) {}

 private:
  /// The factors are loaded for so many rows at a time, since an embedding's are large.
  static constexpr std::uint64_t band_rows = 8192;

  void edit(std::uint64_t first_row, std::span<float> rows) const override {
    const std::uint64_t end_row = first_row + rows.size() / columns();
    for (const Term& term : terms_) {
      const std::uint64_t end = std::min(end_row, term.first_row + term.rows);
      for (std::uint64_t row = std::max(first_row, term.first_row); row < end;) {
        const std::uint64_t in_term = row - term.first_row;
        const std::uint64_t count = std::min(end - row, band_rows - in_term % band_rows);
        add(term, in_term, rows.subspan((row - first_row) * columns(), count * columns()));
        row += count;
      }
    }
  }

  /// The rows lie in one band, and start with the term's row `first`.
  void add(const Term& term, std::uint64_t first, std::span<float> rows) const {
    const std::uint64_t count = rows.size() / columns();
    const std::uint64_t start = first - first % band_rows;
    const std::uint64_t height = std::min(band_rows, term.rows - start);
    const Buffer band = load_band(term, start, height, count);
    const auto* right = reinterpret_cast<const float*>(band.data());
    const float* left = right + term.rank * columns();
    kernels::simd::add_product(
        {left + (first - start) * term.rank, right, count, term.rank, columns(), term.scale},
        rows.data());
    const float* lengths = left + height * term.rank + (first - start);
    for (std::uint64_t i = 0; term.lengths && i < count; ++i) {
      const std::span row = rows.subspan(i * columns(), columns());
      const double length = std::sqrt(kernels::dot(row, row));
      const float factor = length != 0 ? static_cast<float>(lengths[i] / length) : 1;
      for (float& value : row) value *= factor;
    }
  }

  /// The right factor, the band's rows of the left one, and their lengths. The cache drops them
  /// once every row of the band has been computed.
  Buffer load_band(const Term& term, std::uint64_t start, std::uint64_t height,
                   std::uint64_t wanted) const {
    constexpr std::uint64_t capacity = 48 << 20;
    const std::uint64_t right = term.right->size();
    const std::uint64_t left = height * term.rank * sizeof(float);
    const std::uint64_t size = right + left + height * sizeof(float);
    return cache_->get({{term.cache_owner, start}, size, height, wanted, capacity}, [&] {
      const io::Block block = io::allocate(size);
      term.right->read(0, block.bytes().first(right));
      term.left->read(start * term.rank * sizeof(float), block.bytes().subspan(right, left));
      if (term.lengths)
        term.lengths->read(start * sizeof(float), block.bytes().subspan(right + left));
      return block.buffer();
    });
  }

  std::vector<Term> terms_;
  std::shared_ptr<io::ChunkCache> cache_;
};

class ScaledColumns final : public RowEdit {
 public:
  ScaledColumns(const SourcePtr& matrix, const SourcePtr& lengths, std::uint64_t columns)
      : RowEdit({matrix, lengths}, io::Operation("scale columns", columns), columns),
        factors_(io::open_once([=] { return make_source(Buffer(factors(*matrix, *lengths))); })) {}

 private:
  static std::vector<float> factors(const ByteSource& matrix, const ByteSource& lengths) {
    std::vector<float> result(lengths.size() / sizeof(float));
    lengths.read(0, std::as_writable_bytes(std::span(result)));
    std::vector<double> squares(result.size());
    std::size_t column = 0;
    io::read_chunks(matrix, [&](std::span<const std::byte> chunk) {
      for (const float value :
           std::span(reinterpret_cast<const float*>(chunk.data()), chunk.size() / sizeof(float))) {
        squares[column] += double{value} * value;
        column = column + 1 < squares.size() ? column + 1 : 0;
      }
      io::Job::poll();
    });
    for (std::size_t i = 0; i < result.size(); ++i)
      result[i] = squares[i] != 0 ? static_cast<float>(result[i] / std::sqrt(squares[i])) : 1;
    return result;
  }

  void edit(std::uint64_t /*first_row*/, std::span<float> rows) const override {
    const Buffer bytes = io::fetch(*factors_(), 0, columns() * sizeof(float));
    const auto* factor = reinterpret_cast<const float*>(bytes.data());
    for (; !rows.empty(); rows = rows.subspan(columns())) {
      for (std::uint64_t i = 0; i < columns(); ++i) rows[i] *= factor[i];
    }
  }

  io::Opener factors_;
};

}  // namespace

Tensor add_low_rank(const Tensor& weight, std::uint64_t columns,
                    const std::vector<LowRank>& updates, std::shared_ptr<io::ChunkCache> cache) {
  std::vector<SourcePtr> inputs{floats_of(weight)};
  std::vector<std::uint64_t> parameters;
  std::vector<LowRankSum::Term> terms;
  for (const LowRank& update : updates) {
    const auto& term = terms.emplace_back(floats_of(update.left), floats_of(update.right),
                                          update.lengths ? floats_of(*update.lengths) : nullptr,
                                          update.first_row, update.left.shape()[0],
                                          update.left.shape()[1], update.scale, cache->new_owner());
    inputs.insert(inputs.end(), {term.left, term.right});
    if (term.lengths) inputs.push_back(term.lengths);
    parameters.insert(parameters.end(), {term.first_row, term.lengths != nullptr,
                                         std::bit_cast<std::uint32_t>(term.scale)});
  }
  const auto sum =
      std::make_shared<LowRankSum>(inputs, io::Operation("add low rank", columns).with(parameters),
                                   columns, std::move(terms), std::move(cache));
  return {weight.shape(), Part{.dtype = DType::float32, .source = sum}, weight.attributes()};
}

Tensor scale_columns(const Tensor& matrix, const Tensor& lengths) {
  const auto scaled =
      std::make_shared<ScaledColumns>(floats_of(matrix), floats_of(lengths), lengths.size());
  return {matrix.shape(), Part{.dtype = DType::float32, .source = scaled}, matrix.attributes()};
}

}  // namespace tenfold::transforms
