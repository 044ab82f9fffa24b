// The Tensor functions that rearrange elements without changing them.
#include <tenfold/tensor.h>

#include <algorithm>

#include "core/checked.h"
#include "core/dtype.h"
#include "core/shape.h"
#include "io/source.h"
#include "model/layout.h"
#include "model/strings.h"
#include "transforms/concatenate.h"
#include "transforms/elements.h"
#include "transforms/indexing.h"
#include "transforms/strided.h"

namespace tenfold {
namespace {

using transforms::pick;
using transforms::Strided;

/// Strings have no fixed size, so those that are picked are read now.
Tensor slice_strings(const Tensor& tensor, const std::vector<Index>& indices) {
  const auto source = strings_of(tensor);
  const Strided picked =
      pick({nullptr, 0, tensor.shape(), row_major_strides(tensor.shape(), 1)}, indices);
  constexpr std::uint64_t page_size = 256;
  std::vector<std::string> page;
  std::uint64_t page_start = 0;
  std::vector<std::string> values(element_count(picked.shape));
  for (std::uint64_t i = 0; i < values.size(); ++i) {
    std::uint64_t position = picked.offset;
    for (std::uint64_t axis = picked.shape.size(), rest = i; axis-- > 0;
         rest /= picked.shape[axis]) {
      position += rest % picked.shape[axis] * static_cast<std::uint64_t>(picked.strides[axis]);
    }
    if (position - page_start >= page.size()) {
      page_start = position - position % page_size;
      page = source->strings(page_start, std::min(page_size, source->count() - page_start));
    }
    values[i] = page[position - page_start];
  }
  return Tensor::from_strings(std::move(values), picked.shape, source->binary());
}

}  // namespace

Tensor Tensor::from_array(DType dtype, Shape shape, Buffer data, const Storage& storage) {
  if (!is_numeric(dtype))
    fail(ErrorKind::invalid_argument, "an array of {} has no strides", to_string(dtype));
  const Strides strides =
      storage.strides.empty() ? row_major_strides(shape, item_size(dtype)) : storage.strides;
  SourcePtr source = transforms::gather(
      {make_source(std::move(data)), storage.offset, shape, strides, item_size(dtype)});
  if (storage.big_endian) source = transforms::swap_bytes(source, item_size(component_type(dtype)));
  return {std::move(shape), Part{.dtype = dtype, .source = transforms::pack(source, dtype)}};
}

Tensor Tensor::slice(const std::vector<Index>& indices) const {
  if (dtype() == DType::string && is_dense(*this)) return slice_strings(*this, indices);
  if (const auto own_slice = layout_of(*this).slice) return own_slice(*this, indices);
  Part part = fixed_width_part(*this, "slice");
  Strided picked = pick(transforms::as_strided(transforms::unpack(part.source, part.dtype, size()),
                                               shape(), item_size(part)),
                        indices);
  Shape shape = picked.shape;
  const std::uint64_t count = element_count(shape);
  if (is_packed(part.dtype) && count != 0 && is_row_major(shape, picked.strides, 1) &&
      bits_in_last_byte(part.dtype, picked.offset) == 0 &&
      bits_in_last_byte(part.dtype, count) == 0) {
    part.source = io::subrange(part.source, packed_size(part.dtype, picked.offset),
                               packed_size(part.dtype, count));
  } else {
    part.source = transforms::pack(transforms::gather(std::move(picked)), part.dtype);
  }
  return {std::move(shape), std::move(part), attributes()};
}

Tensor Tensor::take(const std::vector<std::int64_t>& rows) const {
  Tensor none = slice({Slice{0, 0}});
  Shape shape = none.shape();
  shape[0] = rows.size();
  if (dtype() == DType::string) {
    std::vector<std::string> values;
    for (const std::int64_t row : rows)
      std::ranges::move(slice({row}).strings(), std::back_inserter(values));
    return from_strings(std::move(values), std::move(shape), is_binary());
  }
  if (!is_dense(*this) && block_type().empty()) fail_not_dense(*this, "take rows of");
  if (rows.empty()) return none;
  Part part = parts()[0];
  std::vector<SourcePtr> sources;
  for (const std::int64_t row : rows) {
    const Tensor one = slice({row});
    sources.push_back(transforms::unpack(one.parts()[0].source, part.dtype, one.size()));
  }
  part.source = transforms::pack(transforms::concatenate(std::move(sources)), part.dtype);
  return {std::move(shape), layout(), {std::move(part)}, attributes()};
}

Tensor Tensor::transpose() const {
  Part part = fixed_width_part(*this, "transpose");
  Strided view = transforms::as_strided(transforms::unpack(part.source, part.dtype, size()),
                                        shape(), item_size(part));
  std::ranges::reverse(view.shape);
  std::ranges::reverse(view.strides);
  Shape shape = view.shape;
  part.source = transforms::pack(transforms::gather(std::move(view)), part.dtype);
  return {std::move(shape), std::move(part), attributes()};
}

Tensor Tensor::reshape(Shape shape) const {
  if (element_count(shape) != size()) {
    fail(ErrorKind::invalid_argument, "cannot reshape {} to {}", to_string(this->shape()),
         to_string(shape));
  }
  return {std::move(shape), dense_part(*this, "reshape"), attributes()};
}

Tensor Tensor::reinterpret(DType dtype) const {
  const Part& part = fixed_width_part(*this, "reinterpret");
  const std::uint64_t from =
      part.opaque ? checked_mul(part.opaque->item_size, 8) : bit_width(part.dtype);
  const std::uint64_t to = bit_width(dtype);
  Shape shape = this->shape();
  if (to == 0 || (from != to && (shape.empty() || checked_mul(shape.back(), from) % to != 0))) {
    fail(ErrorKind::invalid_argument,
         "cannot view {} of shape {} as {}: its rows are not whole elements of that",
         describe_type(part), to_string(shape), to_string(dtype));
  }
  if (from != to) shape.back() = shape.back() * from / to;
  return {std::move(shape), Part{.dtype = dtype, .source = part.source}, attributes()};
}

}  // namespace tenfold
