#include "layouts/grouped.h"

#include <algorithm>

#include "core/dtype.h"
#include "core/fail.h"
#include "core/shape.h"
#include "core/value.h"
#include "model/layout.h"

namespace tenfold {
namespace {

void require(bool holds, std::string_view rule) {
  if (!holds) fail(ErrorKind::invalid_argument, "it breaks a rule of its layout: {}", rule);
}

Grouping group_along(const Shape& shape, std::uint64_t axis, std::uint64_t group_size) {
  require(axis < shape.size(), "the axis is one of the tensor's");
  require(group_size == 0 || shape[axis] % group_size == 0, "groups divide their axis");
  return {shape[axis],
          element_count({shape.begin() + static_cast<std::ptrdiff_t>(axis) + 1, shape.end()}),
          group_size};
}

Packing parse_packing(const Attributes& attributes, DType word) {
  const Attributes fields = fields_of(attributes.at("packing"));
  const Category category = info(word).category;
  const unsigned width = bit_width(word);
  const std::uint64_t bits = attributes.at("bits").as_uint();
  const std::string& order = fields.at("order").as_string();
  require((category == Category::signed_integer || category == Category::unsigned_integer) &&
              width >= 8 && fields.at("word").as_string() == fmt::format("u{}", width),
          "the data is of the integer type that the packing names");
  require(bits >= 2 && bits <= 8 && width % bits == 0 &&
              fields.at("per_word").as_uint() == width / bits,
          "codes fill their words");
  require(order == "lsb_first" || order == "msb_first", "the order is lsb_first or msb_first");
  return {static_cast<unsigned>(bits), width / 8, order == "msb_first",
          category == Category::signed_integer};
}

void require_codes(const Part& part, const Packing& packing, std::uint64_t count) {
  const unsigned per_word = packing.word_size * 8 / packing.bits;
  require(count % per_word == 0 && part.source->size() == count / per_word * packing.word_size,
          "packed parts have one code for each element or group");
}

}  // namespace

Grouping parse_affine(const Tensor& tensor) {
  require_parts(tensor, {"data", "scales", "zeros"});
  const Value* axis = tensor.attributes().find("axis");
  const Grouping grouping =
      axis != nullptr ? group_along(tensor.shape(), axis->as_uint(), 0) : Grouping{.group_size = 0};
  const Category codes = info(tensor.part("data").dtype).category;
  require(codes == Category::signed_integer || codes == Category::unsigned_integer,
          "the data is of integers");
  require(is_floating(tensor.part("scales").dtype) && is_numeric(tensor.part("zeros").dtype),
          "scales are floats, and zeros are numbers");
  require_count(tensor.part("data"), tensor.size());
  require_count(tensor.part("scales"), grouping.along);
  require_count(tensor.part("zeros"), grouping.along);
  return grouping;
}

Grouping parse_mx(const Tensor& tensor) {
  require_parts(tensor, {"data", "scales"});
  const Attributes& attributes = tensor.attributes();
  const Value* axis = attributes.find("axis");
  const std::uint64_t block_size = attributes.at("block_size").as_uint();
  const DType element = tensor.part("data").dtype;
  require(block_size >= 2, "a block has two elements or more");
  require(attributes.at("scale_form").as_string() == "e8m0_exponent" &&
              tensor.part("scales").dtype == DType::float8_e8m0fnu,
          "scales are e8m0 exponents");
  require(element == DType::int8 || element == DType::opaque ||
              (is_floating(element) && bit_width(element) <= 8),
          "elements are of an MX type");
  const Grouping grouping = group_along(
      tensor.shape(), axis != nullptr ? axis->as_uint() : tensor.shape().size() - 1, block_size);
  require_count(tensor.part("data"), tensor.size());
  require_count(tensor.part("scales"), tensor.size() / block_size);
  return grouping;
}

QuantGroup parse_quant_group(const Tensor& tensor) {
  const Attributes& attributes = tensor.attributes();
  const Attributes zero_point = fields_of(attributes.at("zero_point"));
  const std::string& form = zero_point.at("form").as_string();
  require(form == "none" || form == "implied" || form == "tensor",
          "the zero point is none, implied or tensor");
  require_parts(tensor, form == "tensor" ? std::vector<std::string_view>{"data", "scales", "zeros"}
                                         : std::vector<std::string_view>{"data", "scales"});

  QuantGroup scheme{group_along(tensor.shape(), attributes.at("axis").as_uint(),
                                attributes.at("group_size").as_uint()),
                    parse_packing(attributes, tensor.part("data").dtype)};
  // Tools keep unsigned codes with a zero point in signed words, for want of an unsigned type.
  scheme.packing.is_signed &= form == "none" || scheme.packing.bits == 8 * scheme.packing.word_size;
  require_codes(tensor.part("data"), scheme.packing, tensor.size());

  const Part& scales = tensor.part("scales");
  const std::string& scale_form = attributes.at("scale_form").as_string();
  require(scale_form == "e8m0_exponent"
              ? scales.dtype == DType::float8_e8m0fnu
              : (scale_form == "f32_factors" || scale_form == "f16_factors") &&
                    is_floating(scales.dtype),
          "the scales are of the type that scale_form names");
  // For a group size of 0 the profile's words give a scale a channel, and its formula one an
  // element.
  std::uint64_t& group_size = scheme.grouping.group_size;
  if (group_size == 0 && count_of(scales) == tensor.size()) group_size = 1;
  const std::uint64_t groups = group_size == 0 ? scheme.grouping.along : tensor.size() / group_size;
  require_count(scales, groups);

  if (form == "implied") scheme.implied_zero = zero_point.at("value").as_int();
  scheme.has_zeros = form == "tensor";
  if (!scheme.has_zeros) return scheme;
  const std::string& packing = zero_point.at("packing").as_string();
  require(packing == "plain" || packing == "same_as_data", "zeros are plain or same_as_data");
  scheme.zeros_are_packed = packing == "same_as_data";
  if (scheme.zeros_are_packed) {
    require_codes(tensor.part("zeros"), scheme.packing, groups);
  } else {
    require_count(tensor.part("zeros"), groups);
  }
  return scheme;
}

}  // namespace tenfold
