#include "layouts/sparse.h"

#include <algorithm>
#include <cstring>
#include <functional>

#include "core/checked.h"
#include "core/dtype.h"
#include "io/job.h"
#include "io/read.h"
#include "io/source.h"
#include "model/layout.h"

namespace tenfold {
namespace {

/// Reads a part of indices from front to back.
class IndexStream {
 public:
  explicit IndexStream(const Part& part) : part_(part) {}

  std::uint64_t next() {
    if (used_ == window_.size()) {
      io::Job::poll();
      window_ =
          read_indices(part_, next_, std::min<std::uint64_t>(1 << 16, count_of(part_) - next_));
      next_ += window_.size();
      used_ = 0;
    }
    return window_[used_++];
  }

 private:
  const Part& part_;
  std::uint64_t next_ = 0;
  std::vector<std::uint64_t> window_;
  std::size_t used_ = 0;
};

void check_index_part(const Part& part) {
  if ((part.dtype != DType::uint32 && part.dtype != DType::uint64) ||
      part.source->size() % item_size(part) != 0) {
    fail(ErrorKind::invalid_argument, "its {} must be whole elements of uint32 or uint64",
         part.name);
  }
}

void walk_csr(const Tensor& tensor, const std::function<void(SparseEntry)>& visit) {
  const std::uint64_t columns = tensor.shape()[1];
  const std::uint64_t count = stored_count(tensor);
  IndexStream indptr(tensor.part("indptr"));
  IndexStream indices(tensor.part("indices"));
  if (indptr.next() != 0) reject("its indptr does not start at 0");
  std::uint64_t position = 0;
  for (std::uint64_t row = 0; row < tensor.shape()[0]; ++row) {
    const std::uint64_t end = indptr.next();
    if (end < position || end > count)
      reject("its indptr falls, or passes its {} values, at row {}", count, row);
    for (std::uint64_t least = 0; position < end; ++position) {
      const std::uint64_t column = indices.next();
      if (column >= columns)
        reject("row {} has the column {}, but there are {} columns", row, column, columns);
      if (column < least) reject("the columns of row {} do not rise strictly", row);
      least = column + 1;
      visit({row * columns + column, position});
    }
  }
  if (position != count) reject("its indptr ends at {}, but it has {} values", position, count);
}

std::vector<SparseEntry> coo_entries(const Tensor& tensor) {
  std::vector<SparseEntry> entries;
  const std::uint64_t count = stored_count(tensor);
  IndexStream coords(tensor.part("coords"));
  for (std::size_t axis = 0; axis < tensor.shape().size(); ++axis) {
    const std::uint64_t length = tensor.shape()[axis];
    for (std::uint64_t i = 0; i < count; ++i) {
      const std::uint64_t coordinate = coords.next();
      if (coordinate >= length)
        reject("value {} is at {} on axis {}, whose length is {}", i, coordinate, axis, length);
      if (axis == 0) entries.push_back({0, i});
      entries[i].flat_index = entries[i].flat_index * length + coordinate;
    }
  }
  if (!std::ranges::is_sorted(entries)) std::ranges::sort(entries);
  const auto twice = std::ranges::adjacent_find(entries, {}, &SparseEntry::flat_index);
  if (twice != entries.end()) reject("two values are at the flat index {}", twice->flat_index);
  return entries;
}

}  // namespace

void check_csr_metadata(const Tensor& tensor) {
  require_parts(tensor, {"values", "indices", "indptr"});
  if (tensor.shape().size() != 2) fail(ErrorKind::invalid_argument, "a CSR tensor has two axes");
  const Part& indptr = tensor.part("indptr");
  check_index_part(tensor.part("indices"));
  if (indptr.dtype != tensor.part("indices").dtype)
    fail(ErrorKind::invalid_argument, "its indptr and indices differ in dtype");
  require_count(indptr, tensor.shape()[0] + 1);
  require_count(tensor.part("values"), stored_count(tensor));
}

void check_coo_metadata(const Tensor& tensor) {
  require_parts(tensor, {"values", "coords"});
  if (tensor.shape().empty())
    fail(ErrorKind::invalid_argument, "a COO tensor has at least one axis");
  check_index_part(tensor.part("coords"));
  require_count(tensor.part("coords"), stored_count(tensor) * tensor.shape().size());
  require_count(tensor.part("values"), stored_count(tensor));
}

std::uint64_t stored_count(const Tensor& tensor) {
  if (tensor.layout() == layouts::csr) return count_of(tensor.part("indices"));
  return count_of(tensor.part("coords")) / tensor.shape().size();
}

std::vector<std::uint64_t> read_indices(const Part& part, std::uint64_t first,
                                        std::uint64_t count) {
  const std::uint64_t size = item_size(part);
  const Buffer bytes = io::fetch(*part.source, first * size, count * size);
  std::vector<std::uint64_t> indices(count);
  for (std::uint64_t i = 0; i < count; ++i)
    std::memcpy(&indices[i], bytes.data() + i * size, size == 4 ? 4 : 8);
  return indices;
}

std::uint64_t index_below(std::uint64_t index, std::uint64_t length) {
  if (index >= length)
    reject("the sparse index {} is outside a length of {}", static_cast<std::int64_t>(index),
           length);
  return index;
}

std::optional<Tensor> csr_as_stored(const Shape& shape, const Tensor& values, const Tensor& indices,
                                    const Tensor& indptr) try {
  const DType index = indices.dtype();
  if ((index != DType::int32 && index != DType::int64) || indptr.dtype() != index ||
      values.shape().size() != 1 || shape.size() != 2 || !is_numeric(values.dtype()) ||
      (index == DType::int32 && shape[1] >> 31 != 0))
    return std::nullopt;
  const DType as_unsigned = index == DType::int32 ? DType::uint32 : DType::uint64;
  Tensor tensor(shape, std::string(layouts::csr),
                {{"values", values.dtype(), values.parts()[0].source},
                 {"indices", as_unsigned, indices.parts()[0].source},
                 {"indptr", as_unsigned, indptr.parts()[0].source}});
  check_sparse_data(tensor);
  return tensor;
} catch (const Error& error) {
  if (error.kind() != ErrorKind::invalid_file && error.kind() != ErrorKind::invalid_argument) throw;
  return std::nullopt;
}

std::vector<SparseEntry> sorted_entries(const Tensor& tensor) {
  return in_file(tensor.part("values").source->name(), [&] {
    if (tensor.layout() == layouts::coo) return coo_entries(tensor);
    std::vector<SparseEntry> entries;
    walk_csr(tensor, [&](SparseEntry entry) { entries.push_back(entry); });
    return entries;
  });
}

bool have_same_places(const Tensor& a, const Tensor& b) {
  return a.layout() == b.layout() && std::ranges::all_of(a.parts(), [&](const Part& part) {
           const Part& other = b.part(part.name);
           return part.name == "values" ||
                  (part.dtype == other.dtype && io::same_bytes({part.source}, {other.source}));
         });
}

std::uint64_t place_in_csr(const Tensor& tensor, std::uint64_t position) {
  std::uint64_t row = 0;
  for (std::uint64_t end = tensor.shape()[0]; end - row > 1;) {
    const std::uint64_t middle = row + (end - row) / 2;
    (read_indices(tensor.part("indptr"), middle, 1)[0] <= position ? row : end) = middle;
  }
  return row * tensor.shape()[1] + read_indices(tensor.part("indices"), position, 1)[0];
}

void check_sparse_data(const Tensor& tensor) {
  if (tensor.layout() == layouts::coo) sorted_entries(tensor);
  if (tensor.layout() == layouts::csr) {
    in_file(tensor.part("indices").source->name(), [&] { walk_csr(tensor, [](SparseEntry) {}); });
  }
}

namespace {

void require_layout(const Tensor& tensor, std::string_view layout) {
  if (tensor.layout() != layout)
    fail(ErrorKind::invalid_argument, "its layout is {}, not {}", tensor.layout(), layout);
  check_sparse_data(tensor);
}

}  // namespace

Csr Tensor::csr() const {
  require_layout(*this, layouts::csr);
  return {part_values("values"), part_values("indices"), part_values("indptr")};
}

Coo Tensor::coo() const {
  require_layout(*this, layouts::coo);
  return {part_values("values"),
          part_values("coords").reshape({shape().size(), stored_count(*this)})};
}

}  // namespace tenfold
