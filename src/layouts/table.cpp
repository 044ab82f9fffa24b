// Every layout that Tenfold interprets, and the Tensor functions that go by the table.
#include <tenfold/tensor.h>

#include <algorithm>

#include "core/fail.h"
#include "core/lasting.h"
#include "core/text.h"
#include "layouts/ggml.h"
#include "layouts/grouped.h"
#include "layouts/sparse.h"
#include "model/tensor_data.h"

namespace tenfold {
namespace {

std::uint64_t all_elements(const Tensor& tensor) { return tensor.size(); }

void check_meta(const Tensor& tensor) {
  require_parts(tensor, {"data"});
  require_count(tensor.parts()[0], 0);
}

std::vector<Layout> make_table() {
  using enum Layout::Kind;
  std::vector<Layout> table{
      {.id = std::string(layouts::csr),
       .kind = sparse,
       .elements = "values",
       .count = stored_count,
       .check = check_csr_metadata,
       .check_data = check_sparse_data,
       .decode = decode_sparse},
      {.id = std::string(layouts::coo),
       .kind = sparse,
       .elements = "values",
       .count = stored_count,
       .check = check_coo_metadata,
       .check_data = check_sparse_data,
       .decode = decode_sparse},
      {.id = std::string(layouts::mx),
       .kind = quantized,
       .elements = "data",
       .count = all_elements,
       .check = [](const Tensor& tensor) { parse_mx(tensor); },
       .decode = decode_mx},
      {.id = std::string(layouts::quant_group),
       .kind = quantized,
       .check = [](const Tensor& tensor) { parse_quant_group(tensor); },
       .decode = decode_quant_group},
      {.id = std::string(layouts::affine),
       .kind = quantized,
       .elements = "data",
       .count = all_elements,
       .describing_attributes = {"axis"},
       .check = [](const Tensor& tensor) { parse_affine(tensor); },
       .decode = decode_affine},
      {.id = std::string(layouts::meta),
       .kind = without_data,
       .elements = "data",
       .check = check_meta},
  };
  for (const BlockType& type : block_types) {
    table.push_back({.id = layout_id_of(type),
                     .kind = quantized,
                     .describing_attributes = {"block_bytes", "elems_per_block"},
                     .blocks = &type,
                     .check = check_blocks,
                     .decode = decode_blocks,
                     .slice = slice_blocks});
  }
  return table;
}

const Layout& find_layout(std::string_view id) {
  if (id == layouts::dense) return dense_layout();
  if (id == layouts::nested) return nested_layout();
  static const auto& table = lasting(make_table());
  static const Layout& unknown = lasting(Layout{.id = "", .kind = Layout::Kind::unknown});
  const auto row = std::ranges::find(table, id, &Layout::id);
  return row != table.end() ? *row : unknown;
}

DType logical_type(const Layout& layout, std::span<const Part> parts) {
  if (layout.kind == Layout::Kind::quantized) return DType::float32;
  const auto part = std::ranges::find(parts, layout.elements, &Part::name);
  return !layout.elements.empty() && part != parts.end() ? part->dtype : DType::opaque;
}

}  // namespace

Tensor::Tensor(Shape shape, std::string layout, std::vector<Part> parts, Attributes attributes) {
  const Layout& row = find_layout(layout);
  const DType dtype = logical_type(row, parts);
  data_ = std::make_shared<Data>(
      row, dtype, std::move(shape),
      Data::More{std::move(layout), std::move(parts), std::move(attributes)});
  check_layout(*this);
}

Tensor Tensor::dequantize(DType dtype) const {
  if (is_dense(*this) && parts()[0].opaque)
    fail(ErrorKind::unsupported, "cannot dequantize {}", describe_type(parts()[0]));
  if (!is_quantized(*this))
    fail(ErrorKind::invalid_argument, "the tensor is not quantized: its layout is {}",
         quote(layout()));
  Tensor values = logical_values(*this).astype(dtype, Casting::round);
  // Where the layout does not say which attributes describe it, none is known to be the user's.
  if (layout_of(*this).describing_attributes.empty()) return values;
  return {shape(), values.parts()[0], own_attributes(*this)};
}

Tensor Tensor::densify() const {
  if (!is_dense(*this) && !is_sparse(*this)) fail_not_dense(*this, "densify");
  return logical_values(*this);
}

}  // namespace tenfold
