// torch has COO and four compressed layouts: CSR, CSC, and their forms with blocks, BSR and BSC.
// Any of them may end in dense axes, and the compressed ones may start with batch axes. Unless the
// arrays can be used as they are, they are expanded to a list of entries, each a flat index into
// the tensor and a position in the values. `coalesce` then sorts those and adds up duplicates.

#include "formats/torch/sparse.h"

#include <algorithm>

#include "core/checked.h"
#include "core/shape.h"
#include "core/text.h"
#include "layouts/coalesce.h"
#include "model/layout.h"

namespace tenfold::formats::torch {
namespace {

using Entries = std::vector<SparseEntry>;

std::uint64_t product(const Shape& shape, std::size_t first, std::size_t last) {
  return element_count({shape.begin() + static_cast<std::ptrdiff_t>(first),
                        shape.begin() + static_cast<std::ptrdiff_t>(last)});
}

std::uint64_t inside(std::int64_t index, std::uint64_t length) {
  return index_below(static_cast<std::uint64_t>(index), length);
}

/// Axes after the sparse ones are dense: each entry is a run of values.
void add_run(Entries& entries, std::uint64_t place, std::uint64_t position, std::uint64_t run) {
  for (std::uint64_t i = 0; i < run; ++i) entries.push_back({place * run + i, position * run + i});
}

Entries from_coordinates(const Tensor& indices, const Tensor& values, const Shape& shape) {
  if (indices.shape().size() != 2 || indices.shape()[0] > shape.size())
    reject("its indices do not fit its shape");
  const std::uint64_t count = indices.shape()[1];
  const std::uint64_t run = product(shape, indices.shape()[0], shape.size());
  if (values.size() != checked_mul(count, run)) reject("its values do not fit its indices");
  const auto coordinates = indices.to_vector<std::int64_t>();
  Entries entries;
  for (std::uint64_t i = 0; i < count && run != 0; ++i) {
    std::uint64_t place = 0;
    for (std::size_t axis = 0; axis < indices.shape()[0]; ++axis)
      place = place * shape[axis] + inside(coordinates[axis * count + i], shape[axis]);
    add_run(entries, place, i, run);
  }
  return entries;
}

/// Lists the entries of a compressed layout. `shape` is any batch axes, then rows and columns, then
/// any dense axes.
Entries from_compressed(std::span<const Tensor> arrays, const Shape& shape, bool by_columns,
                        bool has_blocks) {
  const std::size_t rank = arrays[0].shape().size();
  const Shape& stored = arrays[2].shape();
  if (rank == 0 || rank >= shape.size() || arrays[1].shape().size() != rank ||
      stored.size() < rank + (has_blocks ? 2 : 0))
    reject("its indices do not fit its shape");
  const std::uint64_t batches = product(shape, 0, rank - 1);
  const std::uint64_t run = product(shape, rank + 1, shape.size());
  const std::uint64_t height = has_blocks ? stored[rank] : 1;
  const std::uint64_t width = has_blocks ? stored[rank + 1] : 1;
  const std::uint64_t count = arrays[1].shape().back();
  if (arrays[2].size() == 0) return {};
  const std::uint64_t rows = shape[rank - 1] / height;
  const std::uint64_t columns = shape[rank] / width;
  const std::uint64_t majors = by_columns ? columns : rows;
  if (arrays[0].size() != checked_mul(batches, majors + 1) ||
      arrays[1].size() != checked_mul(batches, count) ||
      arrays[2].size() != element_count({batches, count, height, width, run})) {
    reject("its values do not fit its indices");
  }
  const auto starts = arrays[0].to_vector<std::int64_t>();
  const auto minors = arrays[1].to_vector<std::int64_t>();
  Entries entries;
  for (std::uint64_t line = 0; line < batches * majors; ++line) {
    const std::uint64_t batch = line / majors;
    if (starts[line + batch] > starts[line + batch + 1]) reject("its compressed indices fall");
    const std::uint64_t end = batch * count + inside(starts[line + batch + 1], count + 1);
    for (std::uint64_t k = batch * count + inside(starts[line + batch], count + 1); k < end; ++k) {
      const std::uint64_t row = by_columns ? inside(minors[k], rows) : line % majors;
      const std::uint64_t column = by_columns ? line % majors : inside(minors[k], columns);
      for (std::uint64_t i = 0; i < height * width; ++i) {
        add_run(entries,
                (batch * shape[rank - 1] + row * height + i / width) * shape[rank] +
                    column * width + i % width,
                k * height * width + i, run);
      }
    }
  }
  return entries;
}

Part as_part(std::string name, const Tensor& array) {
  Part part = array.parts()[0];
  if (name != "values") part.dtype = part.dtype == DType::int32 ? DType::uint32 : DType::uint64;
  part.name = std::move(name);
  return part;
}

}  // namespace

Tensor from_sparse(std::string_view layout, std::span<const Tensor> arrays, const Shape& shape) {
  const bool is_coo = layout == "torch.sparse_coo";
  const bool is_csr = layout == "torch.sparse_csr" && shape.size() == 2;
  const bool has_blocks = layout == "torch.sparse_bsr" || layout == "torch.sparse_bsc";
  if (!is_coo && !has_blocks && layout != "torch.sparse_csr" && layout != "torch.sparse_csc")
    fail(ErrorKind::unsupported, "the layout {} is unknown", quote(layout));
  const DType index = arrays[0].dtype();
  if (arrays.size() != (is_coo ? 2 : 3) || (index != DType::int32 && index != DType::int64) ||
      arrays[arrays.size() - 2].dtype() != index)
    reject("it does not have the indices and values that {} needs", layout);
  const Tensor& values = arrays.back();
  if (auto stored = is_csr ? csr_as_stored(shape, values, arrays[1], arrays[0]) : std::nullopt)
    return *std::move(stored);
  Entries entries = is_coo ? from_coordinates(arrays[0], values, shape)
                           : from_compressed(arrays, shape, layout.ends_with('c'), has_blocks);
  if (shape.empty())
    return coalesce({1}, std::move(entries), values, layouts::coo).densify().reshape({});

  const bool in_order = entries.size() == values.size() && values.shape().size() == 1 &&
                        std::ranges::adjacent_find(entries, std::greater_equal(),
                                                   &SparseEntry::flat_index) == entries.end();
  if (in_order && is_coo)
    return {shape,
            std::string(layouts::coo),
            {as_part("values", values), as_part("coords", arrays[0])}};
  return coalesce(shape, std::move(entries), values,
                  is_csr && arrays[0].size() > shape[0] ? layouts::csr : layouts::coo);
}

}  // namespace tenfold::formats::torch
