#include "model/layout.h"

#include <algorithm>

#include "core/checked.h"
#include "core/dtype.h"
#include "core/text.h"
#include "model/strings.h"

namespace tenfold {
namespace {

void check_parts(std::span<const Part> parts) {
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
  if (parts.size() != 1 || parts[0].name != "data" || parts[0].dtype != tensor.dtype()) {
    fail(ErrorKind::invalid_argument,
         "a dense tensor has exactly one part, named \"data\", of its dtype");
  }
  const Part& part = parts[0];
  if (part.dtype == DType::string) {
    if (const auto count = strings_of(tensor)->count(); count != tensor.size()) {
      fail(ErrorKind::invalid_argument, "the shape {} needs {} strings, but there are {}",
           to_string(tensor.shape()), tensor.size(), count);
    }
    return;
  }
  if (item_size(part) == 0) return;
  const std::uint64_t expected = part.opaque ? checked_mul(tensor.size(), part.opaque->item_size)
                                             : packed_size(part.dtype, tensor.size());
  if (part.source->size() != expected) {
    fail(ErrorKind::invalid_argument, "{} of shape {} needs {} bytes, but there are {}",
         describe_type(part), to_string(tensor.shape()), expected, part.source->size());
  }
}

}  // namespace

void check_layout(const Tensor& tensor) {
  check_parts(tensor.parts());
  if (is_dense(tensor)) check_dense(tensor);
}

const Part& dense_part(const Tensor& tensor, std::string_view action) {
  if (!is_dense(tensor)) {
    fail(ErrorKind::unsupported,
         "cannot {} a tensor of layout {}; its parts can be read one by one", action,
         quote(tensor.layout()));
  }
  return tensor.parts()[0];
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
