#include "model/layout.h"

#include <fmt/format.h>

#include <algorithm>

#include "core/checked.h"
#include "core/dtype.h"
#include "core/text.h"
#include "model/blocks.h"
#include "model/grouped.h"
#include "model/sparse.h"
#include "model/strings.h"

namespace tenfold {
namespace {

void check_part_list(std::span<const Part> parts) {
  std::vector<std::string_view> names;
  for (const Part& part : parts) {
    if (!part.source || (part.dtype == DType::opaque) != (part.opaque != nullptr) ||
        (part.dtype == DType::string &&
         !std::dynamic_pointer_cast<const StringSource>(part.source))) {
      fail(ErrorKind::invalid_argument,
           "part {} needs a source, and an opaque type exactly if it is opaque; strings come from "
           "Tensor::from_strings",
           quote(part.name));
    }
    if (parts.size() > 1) names.push_back(part.name);
  }
  std::ranges::sort(names);
  if (const auto twice = std::ranges::adjacent_find(names); twice != names.end()) {
    fail(ErrorKind::invalid_argument, "two parts are named {}", quote(*twice));
  }
}

void check_dense(const Tensor& tensor) {
  const auto parts = tensor.parts();
  if (parts.size() != 1 || parts[0].name != "data") require_parts(tensor, {"data"});
  if (parts[0].dtype != DType::string) {
    require_count(parts[0], tensor.size());
  } else if (const auto count = strings_of(tensor)->count(); count != tensor.size()) {
    fail(ErrorKind::invalid_argument, "the shape {} needs {} strings, but there are {}",
         to_string(tensor.shape()), tensor.size(), count);
  }
}

bool is_quantized_layout(std::string_view layout) {
  return layout != layouts::dense &&
         (layout == layouts::mx || layout == layouts::quant_group || layout == layouts::affine ||
          block_type_of(layout) != nullptr);
}

}  // namespace

bool is_quantized(const Tensor& tensor) { return is_quantized_layout(tensor.layout()); }

Attributes own_attributes(const Tensor& tensor) {
  Attributes attributes = tensor.attributes();
  if (tensor.layout() == layouts::affine) attributes.erase("axis");
  if (block_type_of(tensor.layout()) != nullptr) {
    attributes.erase("block_bytes");
    attributes.erase("elems_per_block");
  }
  return attributes;
}

void check_layout(const Tensor& tensor) {
  check_part_list(tensor.parts());
  const std::string& layout = tensor.layout();
  if (is_nested(tensor))
    fail(ErrorKind::invalid_argument, "a nested tensor comes from Tensor::nested");
  if (!is_dense(tensor) && std::ranges::count(tensor.parts(), DType::string, &Part::dtype) != 0) {
    fail(ErrorKind::unsupported, "only a dense tensor holds strings");
  }
  if (is_dense(tensor)) return check_dense(tensor);
  if (is_meta(tensor)) {
    require_parts(tensor, {"data"});
    require_count(tensor.parts()[0], 0);
  }
  if (block_type_of(layout) != nullptr) check_blocks(tensor);
  if (layout == layouts::affine) parse_affine(tensor);
  if (layout == layouts::csr) check_csr_metadata(tensor);
  if (layout == layouts::coo) check_coo_metadata(tensor);
  if (layout == layouts::mx) parse_mx(tensor);
  if (layout == layouts::quant_group) parse_quant_group(tensor);
}

DType dtype_of_layout(std::string_view layout, std::span<const Part> parts) {
  if (is_quantized_layout(layout)) return DType::float32;
  const bool has_data = layout == layouts::dense || layout == layouts::meta;
  const auto part = std::ranges::find(parts, has_data ? "data" : "values", &Part::name);
  const bool known = has_data || layout == layouts::csr || layout == layouts::coo;
  return known && part != parts.end() ? part->dtype : DType::opaque;
}

void require_parts(const Tensor& tensor, const std::vector<std::string_view>& names) {
  const auto is_there = [&](std::string_view name) {
    return std::ranges::count(tensor.parts(), name, &Part::name) != 0;
  };
  if (tensor.parts().size() != names.size() || !std::ranges::all_of(names, is_there)) {
    fail(ErrorKind::invalid_argument, "the layout {} needs exactly the parts {}", tensor.layout(),
         fmt::join(names, ", "));
  }
}

void require_count(const Part& part, std::uint64_t count) {
  if (item_size(part) == 0) return;
  const std::uint64_t expected =
      part.opaque ? checked_mul(count, part.opaque->item_size) : packed_size(part.dtype, count);
  if (part.source->size() != expected) {
    fail(ErrorKind::invalid_argument,
         "its {} of {} elements of {} needs {} bytes, but there are {}", part.name, count,
         describe_type(part), expected, part.source->size());
  }
}

std::uint64_t count_of(const Part& part) {
  const std::uint64_t bits = bit_width(part.dtype);
  return part.source->size() / bits * 8 + part.source->size() % bits * 8 / bits;
}

const Part& dense_part(const Tensor& tensor, std::string_view action) {
  if (is_dense(tensor)) return tensor.parts()[0];
  const char* remedy = is_sparse(tensor)      ? "call densify() first"
                       : is_quantized(tensor) ? "call dequantize() first"
                       : is_meta(tensor) ? "it was saved from torch's meta device, and has no data"
                       : is_nested(tensor) ? "take its children one by one"
                                           : "its parts can be read one by one";
  fail(ErrorKind::unsupported, "cannot {} a tensor of layout {}; {}", action,
       quote(tensor.layout()), remedy);
}

const Part& fixed_width_part(const Tensor& tensor, std::string_view action) {
  const Part& part = dense_part(tensor, action);
  if (item_size(part) == 0) {
    fail(ErrorKind::unsupported, "cannot {} a tensor of {}, whose elements have no fixed size",
         action, describe_type(part));
  }
  return part;
}

std::uint64_t item_size(const Part& part) {
  return part.opaque ? part.opaque->item_size : item_size(part.dtype);
}

std::string describe_type(const Part& part) {
  if (!part.opaque) return std::string(to_string(part.dtype));
  return fmt::format("the {} type {}", part.opaque->format, quote(part.opaque->name));
}

}  // namespace tenfold
