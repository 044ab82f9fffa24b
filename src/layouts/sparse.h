/// The rules of zt.sparse_csr/1 and zt.sparse_coo/1.
#pragma once

#include <tenfold/tensor.h>

#include <cstdint>
#include <optional>
#include <vector>

namespace tenfold {

/// These two check the parts and their sizes, and read no data.
void check_csr_metadata(const Tensor& tensor);
void check_coo_metadata(const Tensor& tensor);

/// The number of values that a sparse tensor stores.
std::uint64_t stored_count(const Tensor& tensor);

/// Some elements of a part of uint32 or uint64.
std::vector<std::uint64_t> read_indices(const Part& part, std::uint64_t first, std::uint64_t count);

/// The index, or an error if it is negative or past the length.
std::uint64_t index_below(std::uint64_t index, std::uint64_t length);

/// A CSR tensor over the arrays of SciPy or torch, whose indices are signed. Nothing if they break
/// the layout's rules, as by not being in order. They are read once, in bounded memory.
std::optional<Tensor> csr_as_stored(const Shape& shape, const Tensor& values, const Tensor& indices,
                                    const Tensor& indptr);

/// Where one stored value goes.
struct SparseEntry {
  std::uint64_t flat_index;
  std::uint64_t position;  ///< Among the values.

  auto operator<=>(const SparseEntry& other) const = default;
};

/// Every entry, in row-major order. Checks the data rules.
std::vector<SparseEntry> sorted_entries(const Tensor& tensor);

/// Reads the indices, and throws if they break the layout's rules. Other layouts pass.
void check_sparse_data(const Tensor& tensor);

/// Whether two sparse tensors of one shape store their values at the same places, in the same
/// order.
bool have_same_places(const Tensor& a, const Tensor& b);
/// The flat index of the value at `position` among those that a CSR tensor stores.
std::uint64_t place_in_csr(const Tensor& tensor, std::uint64_t position);

/// The lazy dense values, in either layout.
Tensor decode_sparse(const Tensor& tensor);

}  // namespace tenfold
