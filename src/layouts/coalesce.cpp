#include "layouts/coalesce.h"

#include <algorithm>
#include <array>
#include <cstring>
#include <numeric>

#include "core/dtype.h"
#include "core/fail.h"
#include "io/source.h"
#include "kernels/small_float.h"
#include "model/layout.h"
#include "transforms/elements.h"

namespace tenfold {
namespace {

template <class T>
void add_as(std::byte* sum, const std::byte* term, std::size_t size) {
  T a{};
  T b{};
  std::memcpy(&a, sum, size);
  std::memcpy(&b, term, size);
  a += b;
  std::memcpy(sum, &a, size);
}

/// As NumPy adds: integers wrap around, and bools are or-ed.
void add(DType dtype, std::byte* sum, const std::byte* term) {
  const DType real = component_type(dtype);
  const std::size_t size = item_size(real);
  for (std::size_t at = 0; at < item_size(dtype); at += size) {
    if (real == DType::bool_) {
      *sum |= *term;
    } else if (real == DType::float32) {
      add_as<float>(sum + at, term + at, size);
    } else if (real == DType::float64) {
      add_as<double>(sum + at, term + at, size);
    } else if (!is_floating(real)) {
      add_as<std::uint64_t>(sum, term, size);
    } else {
      std::array<float, 2> wide{};
      kernels::widen(real, sum, std::span(wide).first(1));
      kernels::widen(real, term, std::span(wide).last(1));
      if (kernels::narrow(std::array{wide[0] + wide[1]}, real, sum, false))
        fail(ErrorKind::unsupported, "duplicate entries add up to more than {} holds",
             to_string(dtype));
    }
  }
}

Part index_part(std::string name, std::vector<std::uint64_t> indices) {
  return {std::move(name), DType::uint64, make_source(Buffer(std::move(indices)))};
}

}  // namespace

Tensor coalesce(const Shape& shape, std::vector<SparseEntry> entries, const Tensor& values,
                std::string_view layout) {
  const DType dtype = values.dtype();
  if (!is_numeric(dtype))
    fail(ErrorKind::unsupported, "cannot sort sparse values of {}",
         describe_type(values.parts()[0]));
  const std::size_t size = item_size(dtype);
  const SourcePtr source =
      transforms::unpack(dense_part(values, "sort").source, dtype, values.size());
  const Buffer given = io::fetch(*source, 0, source->size());
  source->check();

  std::ranges::stable_sort(entries, {}, &SparseEntry::flat_index);
  std::vector<std::uint64_t> places;
  std::vector<std::byte> sums;
  for (const auto [flat_index, position] : entries) {
    const Buffer value = given.slice(position * size, size);
    if (!places.empty() && places.back() == flat_index) {
      add(dtype, &sums[sums.size() - size], value.data());
    } else {
      places.push_back(flat_index);
      sums.insert(sums.end(), value.bytes().begin(), value.bytes().end());
    }
  }

  std::vector<Part> parts{
      {"values", dtype, transforms::pack(make_source(Buffer(std::move(sums))), dtype)}};
  if (layout == layouts::csr) {
    std::vector<std::uint64_t> indptr(shape[0] + 1);
    for (std::uint64_t& place : places)
      ++indptr[std::exchange(place, place % shape[1]) / shape[1] + 1];
    std::partial_sum(indptr.begin(), indptr.end(), indptr.begin());
    parts.push_back(index_part("indices", std::move(places)));
    parts.push_back(index_part("indptr", std::move(indptr)));
  } else {
    std::vector<std::uint64_t> coords(shape.size() * places.size());
    for (std::size_t i = 0; i < places.size(); ++i) {
      for (std::size_t axis = shape.size(); axis-- > 0; places[i] /= shape[axis])
        coords[axis * places.size() + i] = places[i] % shape[axis];
    }
    parts.push_back(index_part("coords", std::move(coords)));
  }
  return {shape, std::string(layout), std::move(parts)};
}

std::function<std::uint64_t(std::uint64_t)> align_sparse(Tensor& a, Tensor& b) {
  if (a.layout() == layouts::csr && have_same_places(a, b)) {
    check_sparse_data(a);
    b = b.part_values("values");
    return [whole = std::exchange(a, a.part_values("values"))](std::uint64_t position) {
      return place_in_csr(whole, position);
    };
  }
  const std::array entries{sorted_entries(a), sorted_entries(b)};
  std::vector<std::uint64_t> places;
  for (const auto& side : entries)
    std::ranges::transform(side, std::back_inserter(places), &SparseEntry::flat_index);
  std::ranges::sort(places);
  places.erase(std::ranges::unique(places).begin(), places.end());
  const auto spread = [&](const Tensor& tensor, std::vector<SparseEntry> own) {
    for (SparseEntry& entry : own)
      entry.flat_index = static_cast<std::uint64_t>(
          std::ranges::lower_bound(places, entry.flat_index) - places.begin());
    return coalesce({places.size()}, std::move(own), tensor.part_values("values"), layouts::coo)
        .densify();
  };
  a = spread(a, entries[0]);
  b = spread(b, entries[1]);
  return [places = std::move(places)](std::uint64_t position) { return places[position]; };
}

}  // namespace tenfold
