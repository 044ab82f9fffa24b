// SciPy saves a sparse array as an npz with the members `format`, `shape` and `data`, and index
// arrays that depend on the format: CSR, CSC, BSR, COO or DIA. Unless it is CSR that can be used as
// it is, reading expands it to a list of entries, each a flat index into the tensor and a position
// in `data`. `coalesce` then sorts those and adds up duplicates. Writing produces CSR or COO.

#include "formats/numpy/scipy.h"

#include <algorithm>

#include "core/dtype.h"
#include "core/fail.h"
#include "core/numpy_descr.h"
#include "core/shape.h"
#include "layouts/coalesce.h"
#include "model/layout.h"
#include "model/payload.h"

namespace tenfold::formats::numpy {
namespace {

using Entries = std::vector<SparseEntry>;
using Indices = std::vector<std::uint64_t>;

/// Which of SciPy's classes the file held.
struct SavedClass final : Payload {
  std::string form;
  /// Whether it was a sparse matrix and not a sparse array. A rewrite keeps this, since `*` is a
  /// matrix product for one and elementwise for the other.
  bool is_matrix = false;
};

Indices indices_in(const Tensor& array) {
  const auto values = array.to_vector<std::int64_t>();
  return {values.begin(), values.end()};
}

/// Lists the entries of CSR, CSC or BSR. A vector counts as one row.
Entries compressed_entries(const Archive& arrays, const Shape& shape, std::string_view format) {
  const Shape& data = arrays.at("data").shape();
  if (data.size() != (format == "bsr" ? 3 : 1) || shape.size() > 2)
    reject("its data or shape has the wrong rank for {}", format);
  const std::uint64_t height = format == "bsr" ? data[1] : 1;
  const std::uint64_t width = format == "bsr" ? data[2] : 1;
  const std::uint64_t rows = shape.size() == 2 ? shape[0] : 1;
  const Indices indptr = indices_in(arrays.at("indptr"));
  const Indices indices = indices_in(arrays.at("indices"));
  if (indptr.empty() || indptr[0] != 0 || !std::ranges::is_sorted(indptr) ||
      indptr.back() > std::min(indices.size(), data[0]) ||
      (indptr.size() - 1) * height != (format == "csc" ? shape.back() : rows)) {
    reject("its indptr does not fit its shape and indices");
  }
  Entries entries;
  for (std::uint64_t major = 0; major + 1 < indptr.size(); ++major) {
    for (std::uint64_t k = indptr[major]; k < indptr[major + 1]; ++k) {
      const std::uint64_t row = (format == "csc" ? index_below(indices[k], rows) : major) * height;
      const std::uint64_t column =
          (format == "csc"
               ? major
               : index_below(indices[k], shape.back() / std::max<std::uint64_t>(width, 1))) *
          width;
      for (std::uint64_t i = 0; i < height * width; ++i)
        entries.push_back(
            {(row + i / width) * shape.back() + column + i % width, k * height * width + i});
    }
  }
  return entries;
}

Entries coordinate_entries(const Archive& arrays, const Shape& shape) {
  Entries entries(arrays.at("data").size());
  Indices coords = indices_in(arrays.at(arrays.contains("coords") ? "coords" : "row"));
  if (arrays.contains("col")) {
    const Indices columns = indices_in(arrays.at("col"));
    if (columns.size() != coords.size()) reject("its coordinates do not fit its data");
    // A vector is saved as one row.
    if (shape.size() == 1) coords.clear();
    coords.insert(coords.end(), columns.begin(), columns.end());
  }
  if (coords.size() != entries.size() * shape.size()) reject("its coordinates do not fit its data");
  for (std::uint64_t i = 0; i < entries.size(); ++i) {
    entries[i].position = i;
    for (std::size_t axis = 0; axis < shape.size(); ++axis) {
      entries[i].flat_index = entries[i].flat_index * shape[axis] +
                              index_below(coords[axis * entries.size() + i], shape[axis]);
    }
  }
  return entries;
}

Entries diagonal_entries(const Archive& arrays, const Shape& shape) {
  const Shape& data = arrays.at("data").shape();
  const Indices offsets = indices_in(arrays.at("offsets"));
  if (shape.size() != 2 || data.size() != 2 || data[0] != offsets.size())
    reject("its offsets do not fit its data");
  Entries entries;
  for (std::uint64_t k = 0; k < offsets.size(); ++k) {
    for (std::uint64_t column = 0; column < std::min(data[1], shape[1]); ++column) {
      // A negative row wraps around to a huge one, so one comparison checks both bounds.
      if (const std::uint64_t row = column - offsets[k]; row < shape[0])
        entries.push_back({row * shape[1] + column, k * data[1] + column});
    }
  }
  // A diagonal is stored whole, so its zeros are not entries.
  const auto values = arrays.at("data").to_vector<std::complex<double>>(Casting::round);
  std::erase_if(entries, [&](SparseEntry entry) { return values[entry.position] == 0.0; });
  return entries;
}

Tensor assemble(const Archive& arrays, const std::string& format, const InputFile& file) {
  file.require_holdable(arrays.at("shape").size());
  const Shape shape = indices_in(arrays.at("shape"));
  if (shape.empty()) reject("its shape has no axes");
  element_count(shape);  // It throws if flat indices would overflow.
  for (const auto& entry : arrays) file.require_holdable(entry.tensor.size());
  const Tensor& data = arrays.at("data");
  if (auto stored = format == "csr"
                        ? csr_as_stored(shape, data, arrays.at("indices"), arrays.at("indptr"))
                        : std::nullopt)
    return *std::move(stored);
  Entries entries = format == "coo"   ? coordinate_entries(arrays, shape)
                    : format == "dia" ? diagonal_entries(arrays, shape)
                                      : compressed_entries(arrays, shape, format);
  // CSR takes memory for every row, so use it only if the number of rows is in proportion to the
  // size of the file's arrays.
  const bool by_rows = (format == "csr" || format == "bsr") && shape.size() == 2 &&
                       shape[0] / 1024 <= arrays.at("indptr").size() + data.size();
  return coalesce(shape, std::move(entries), data, by_rows ? layouts::csr : layouts::coo);
}

bool has_exactly(const Archive& arrays, const std::vector<std::string_view>& own) {
  const std::size_t common = arrays.contains("_is_array") ? 4 : 3;
  return arrays.size() == common + own.size() && arrays.contains("shape") &&
         arrays.contains("data") &&
         std::ranges::all_of(own, [&](std::string_view name) { return arrays.contains(name); });
}

}  // namespace

std::optional<Archive> from_scipy(const Archive& arrays, const InputFile& file) {
  const Tensor* marker = arrays.find("format");
  if (marker == nullptr || marker->dtype() != DType::string || !marker->shape().empty())
    return std::nullopt;
  const std::string format = marker->strings()[0];
  const bool matches =
      format == "coo"   ? has_exactly(arrays, {"row", "col"}) || has_exactly(arrays, {"coords"})
      : format == "dia" ? has_exactly(arrays, {"offsets"})
                        : (format == "csr" || format == "csc" || format == "bsr") &&
                              has_exactly(arrays, {"indices", "indptr"});
  if (!matches) return std::nullopt;
  Archive archive;
  file.add(archive, file.stem(),
           in_tensor(file.stem(), [&] { return assemble(arrays, format, file); }));
  const auto saved = std::make_shared<SavedClass>();
  saved->form = format;
  saved->is_matrix = !arrays.contains("_is_array");
  archive.set_payload(saved);
  return archive;
}

bool scipy_has(DType dtype) { return dtype != DType::float16 && numpy_type_string(dtype); }

Archive to_scipy(const Archive& archive, std::vector<std::string>& losses) {
  const Tensor& tensor = archive.begin()->tensor;
  const Shape& shape = tensor.shape();
  const bool is_small = std::max(std::ranges::max(shape), stored_count(tensor)) >> 31 == 0;
  const auto as_signed = [&](const char* part) {
    return tensor.part_values(part).astype(is_small ? DType::int32 : DType::int64);
  };
  const bool is_csr = tensor.layout() == layouts::csr;
  const std::string form = is_csr ? "csr" : "coo";
  const auto* saved = payload_as<SavedClass>(archive);
  if (saved != nullptr && saved->form != form)
    losses.push_back(fmt::format("the {} form, which becomes {}", saved->form, form));
  Archive arrays;
  if (is_csr) {
    arrays.add("indices", as_signed("indices"));
    arrays.add("indptr", as_signed("indptr"));
  } else if (const Tensor coords =
                 as_signed("coords").reshape({shape.size(), stored_count(tensor)});
             shape.size() == 2) {
    arrays.add("row", coords.slice({0}));
    arrays.add("col", coords.slice({1}));
  } else {
    arrays.add("coords", coords);
  }
  arrays.add("format", Tensor::from_strings({form}, {}, true));
  arrays.add("shape", Tensor::from_vector(shape, {shape.size()}).astype(DType::int64));
  arrays.add("data", tensor.part_values("values"));
  if (saved == nullptr || !saved->is_matrix || shape.size() != 2)
    arrays.add("_is_array", Tensor::from_vector<bool>({true}, {}));
  return arrays;
}

}  // namespace tenfold::formats::numpy
