/// A weight plus low-rank updates, computed a block of rows at a time.
#pragma once

#include <tenfold/tensor.h>

#include <cstdint>
#include <memory>
#include <optional>
#include <vector>

#include "io/chunk_cache.h"

namespace tenfold::transforms {

/// Adds `scale * (left @ right)` to some rows of a weight.
struct LowRank {
  /// Floating matrices, of the rows by the rank and of the rank by the weight's columns.
  Tensor left;
  Tensor right;
  float scale = 1;
  std::uint64_t first_row = 0;
  /// For DoRA: the length that each of those rows is then given.
  std::optional<Tensor> lengths{};
};

/// The lazy float32 sum, in the weight's shape. The weight is taken as a matrix of `columns`, and
/// the updates apply in order. `cache` holds the factors of the rows that are being read.
Tensor add_low_rank(const Tensor& weight, std::uint64_t columns,
                    const std::vector<LowRank>& updates, std::shared_ptr<io::ChunkCache> cache);

/// DoRA for a weight that is stored transposed: scales each column of a float32 matrix to its
/// length in `lengths`. The first read makes a pass over the whole matrix.
Tensor scale_columns(const Tensor& matrix, const Tensor& lengths);

}  // namespace tenfold::transforms
