#include "model/layout.h"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>

#include "core/checked.h"
#include "core/dtype.h"
#include "core/lasting.h"
#include "core/text.h"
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

}  // namespace

const Layout& dense_layout() {
  static const Layout& layout =
      lasting(Layout{.id = std::string(layouts::dense),
                     .kind = Layout::Kind::dense,
                     .elements = "data",
                     .count = [](const Tensor& tensor) { return tensor.size(); },
                     .check = check_dense});
  return layout;
}

const Layout& nested_layout() {
  static const Layout& layout =
      lasting(Layout{.id = std::string(layouts::nested), .kind = Layout::Kind::nested});
  return layout;
}

void check_layout(const Tensor& tensor) {
  check_part_list(tensor.parts());
  if (is_nested(tensor))
    fail(ErrorKind::invalid_argument, "a nested tensor comes from Tensor::nested");
  if (!is_dense(tensor) && std::ranges::count(tensor.parts(), DType::string, &Part::dtype) != 0) {
    fail(ErrorKind::unsupported, "only a dense tensor holds strings");
  }
  if (const auto check = layout_of(tensor).check) check(tensor);
}

void check_layout_data(const Tensor& tensor) {
  if (const auto check = layout_of(tensor).check_data) check(tensor);
}

Tensor logical_values(const Tensor& tensor) {
  const auto decode = layout_of(tensor).decode;
  return decode != nullptr ? decode(tensor) : tensor;
}

Attributes own_attributes(const Tensor& tensor) {
  Attributes attributes = tensor.attributes();
  for (const std::string_view key : layout_of(tensor).describing_attributes) attributes.erase(key);
  return attributes;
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
  if (!is_dense(tensor)) fail_not_dense(tensor, action);
  return tensor.parts()[0];
}

void fail_not_dense(const Tensor& tensor, std::string_view action) {
  Error error = make_error(ErrorKind::unsupported, "cannot {} a tensor of layout {}", action,
                           quote(tensor.layout()));
  if (is_quantized(tensor))
    throw error.suggest("; open or load it with {}, or call dequantize() first",
                        {{"dequantize", "true"}});
  throw error.suggest(is_sparse(tensor) ? "; call densify() first"
                      : is_meta(tensor) ? "; it was saved from torch's meta device, and has no data"
                      : is_nested(tensor) ? "; take its children one by one"
                                          : "; its parts can be read one by one",
                      {});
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
