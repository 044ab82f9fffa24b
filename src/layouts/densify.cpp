#include <tenfold/tensor.h>

#include <algorithm>
#include <cstring>
#include <mutex>
#include <optional>

#include "core/checked.h"
#include "core/fork.h"
#include "io/transform.h"
#include "layouts/sparse.h"
#include "model/layout.h"
#include "transforms/elements.h"

namespace tenfold {
namespace {

/// Over unpacked elements. CSR streams; COO may be in any order, so it is held in memory.
class Densified final : public io::Transform {
 public:
  explicit Densified(const Tensor& tensor, const Part& values)
      : Transform(inputs_of(tensor, values),
                  io::Operation("densify", item_size(values)).with(tensor.shape()),
                  checked_mul(tensor.size(), item_size(values)), item_size(values)),
        tensor_(tensor),
        item_size_(item_size(values)) {}

 private:
  /// The values, and then the indices.
  static std::vector<SourcePtr> inputs_of(const Tensor& tensor, const Part& values) {
    std::vector inputs{transforms::unpack(values.source, values.dtype, stored_count(tensor))};
    for (const Part& part : tensor.parts()) {
      if (part.name != values.name) inputs.push_back(part.source);
    }
    return inputs;
  }
  void compute(std::uint64_t offset, std::span<std::byte> out) const override {
    assemble();
    std::ranges::fill(out, std::byte{0});
    const std::uint64_t begin = offset / item_size_;
    const std::uint64_t end = begin + out.size() / item_size_;
    const auto place = [&](std::uint64_t flat_index, const Buffer& values, std::uint64_t position) {
      if (flat_index < begin || flat_index >= end) return;
      std::memcpy(&out[(flat_index - begin) * item_size_], values.data() + position * item_size_,
                  item_size_);
    };
    if (tensor_.layout() == layouts::coo) {
      for (auto entry = std::ranges::lower_bound(entries_, begin, {}, &SparseEntry::flat_index);
           entry != entries_.end() && entry->flat_index < end; ++entry) {
        place(entry->flat_index, values_, entry->position);
      }
      return;
    }
    const std::uint64_t columns = tensor_.shape()[1];
    const std::uint64_t first_row = begin / columns;
    auto indptr =
        read_indices(tensor_.part("indptr"), first_row, (end - 1) / columns - first_row + 2);
    if (!std::ranges::is_sorted(indptr))
      fail(ErrorKind::io, "the indices changed while they were being read");
    // The range may cover little of its first and last rows, which can be very long.
    const std::uint64_t last_row = first_row + indptr.size() - 2;
    indptr[0] = skip_columns(indptr[0], indptr[1], begin - first_row * columns).first;
    indptr.back() =
        skip_columns(indptr[indptr.size() - 2], indptr.back(), end - last_row * columns).second;
    const std::uint64_t count = indptr.back() - indptr[0];
    const auto indices = read_indices(tensor_.part("indices"), indptr[0], count);
    const Buffer values = io::fetch(*inner(), indptr[0] * item_size_, count * item_size_);
    for (std::size_t row = 0; row + 1 < indptr.size(); ++row) {
      for (std::uint64_t i = indptr[row] - indptr[0]; i < indptr[row + 1] - indptr[0]; ++i) {
        place((first_row + row) * columns + indices[i], values, i);
      }
    }
  }

  /// Narrows the entries of a row to a short run in which those from `column` on begin.
  std::pair<std::uint64_t, std::uint64_t> skip_columns(std::uint64_t first, std::uint64_t end,
                                                       std::uint64_t column) const {
    constexpr std::uint64_t short_run = 4096;
    while (end - first > short_run) {
      const std::uint64_t middle = first + (end - first) / 2;
      (read_indices(tensor_.part("indices"), middle, 1)[0] < column ? first : end) = middle;
    }
    return {first, end};
  }

  void assemble() const {
    const std::scoped_lock lock(mutex_);
    if (assembled_) return;
    if (tensor_.layout() == layouts::coo) {
      entries_ = sorted_entries(tensor_);
      values_ = io::fetch(*inner(), 0, inner()->size());
    } else {
      check_sparse_data(tensor_);
    }
    assembled_ = true;
  }

  Tensor tensor_;
  std::uint64_t item_size_;
  mutable ForkSafeMutex mutex_;
  mutable bool assembled_ = false;
  mutable std::vector<SparseEntry> entries_;
  mutable Buffer values_;
};

}  // namespace

Tensor decode_sparse(const Tensor& tensor) {
  const Part& values = tensor.part("values");
  // The zero bits of these types are not the number zero.
  if (values.opaque || values.dtype == DType::float8_e8m0fnu) {
    fail(ErrorKind::unsupported, "cannot densify a tensor of {}, which has no zero",
         describe_type(values));
  }
  return {
      tensor.shape(),
      Part{.dtype = values.dtype,
           .source = transforms::pack(std::make_shared<Densified>(tensor, values), values.dtype)},
      tensor.attributes()};
}

}  // namespace tenfold
