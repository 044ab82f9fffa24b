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
    const auto indptr =
        read_indices(tensor_.part("indptr"), first_row, (end - 1) / columns - first_row + 2);
    if (!std::ranges::is_sorted(indptr))
      fail(ErrorKind::io, "the indices changed while they were being read");
    const std::uint64_t count = indptr.back() - indptr[0];
    const auto indices = read_indices(tensor_.part("indices"), indptr[0], count);
    const Buffer values = io::fetch(*inner(), indptr[0] * item_size_, count * item_size_);
    for (std::size_t row = 0; row + 1 < indptr.size(); ++row) {
      for (std::uint64_t i = indptr[row] - indptr[0]; i < indptr[row + 1] - indptr[0]; ++i) {
        place((first_row + row) * columns + indices[i], values, i);
      }
    }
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
