#include "layouts/schemes/scheme.h"

#include <algorithm>

#include "codecs/python_json.h"
#include "core/checked.h"
#include "core/dtype.h"
#include "core/fail.h"
#include "core/shape.h"
#include "core/text.h"
#include "kernels/float_environment.h"
#include "model/layout.h"
#include "transforms/bands.h"
#include "transforms/strided.h"

namespace tenfold::schemes {
namespace {

Shape grid_of(Shape shape, std::uint64_t block_rows, std::uint64_t block_columns) {
  shape.back() = ceil_div(shape.back(), block_columns);
  if (shape.size() > 1) shape[shape.size() - 2] = ceil_div(shape[shape.size() - 2], block_rows);
  return shape;
}

}  // namespace

const Tensor* Weight::find(const std::string& name) {
  const Tensor* tensor = checkpoint_.archive.find(name);
  if (tensor == nullptr) return nullptr;
  if (!is_dense(*tensor) || !is_numeric(tensor->dtype()))
    reject("{} is not a dense tensor of numbers", quote(name));
  used_.push_back(name);
  return tensor;
}

const Tensor& Weight::at(const std::string& name) {
  const Tensor* tensor = find(name);
  if (tensor == nullptr) reject("it is quantized, but the checkpoint lacks {}", quote(name));
  return *tensor;
}

const Tensor& Weight::at(const std::string& name, const Shape& shape) {
  const Tensor& tensor = at(name);
  if (tensor.shape() != shape)
    reject("{} has the shape {}, where {} is needed", quote(name), to_string(tensor.shape()),
           to_string(shape));
  return tensor;
}

const Tensor& Weight::matrix(const std::string& name) {
  const Tensor& tensor = at(name);
  if (tensor.shape().size() != 2 || tensor.size() == 0 || is_packed(tensor.dtype()))
    reject("{} has the shape {}, where a matrix is needed", quote(name), to_string(tensor.shape()));
  return tensor;
}

float Weight::number(const std::string& name) {
  const Tensor& tensor = at(name);
  if (tensor.size() != 1)
    reject("{} has the shape {}, where one number is needed", quote(name),
           to_string(tensor.shape()));
  return tensor.to_vector<float>(Casting::round)[0];
}

Config Weight::json(const std::string& name) {
  const Tensor& tensor = at(name);
  constexpr std::uint64_t longest = 1 << 20;
  if (tensor.dtype() != DType::uint8 || tensor.size() > longest)
    reject("{} is not JSON text", quote(name));
  const auto bytes = tensor.to_vector<std::uint8_t>();
  Value object = codecs::parse_python_json(as_text(std::as_bytes(std::span(bytes))));
  if (object.kind() != Value::Kind::map) reject("{} is not a JSON object", quote(name));
  return {std::move(object), stored(tensor)->name()};
}

Tensor Weight::transposed(const Tensor& tensor) const {
  const std::uint64_t size = item_size(tensor.dtype());
  transforms::Strided view{stored(tensor), 0, tensor.shape(),
                           row_major_strides(tensor.shape(), size), size};
  std::iter_swap(view.shape.end() - 1, view.shape.end() - 2);
  std::iter_swap(view.strides.end() - 1, view.strides.end() - 2);
  return {view.shape,
          Part{.dtype = tensor.dtype(),
               .source = transforms::in_bands(transforms::gather(view), view.shape.back() * size,
                                              checkpoint_.bands)}};
}

void refuse_variant(std::string_view scheme, std::string_view variant) {
  fail(ErrorKind::unsupported, "the {} variant {} is not one that Tenfold can dequantize", scheme,
       quote(variant));
}

SourcePtr scales_in(const Tensor& tensor) {
  const Tensor numbers =
      tensor.dtype() == DType::uint8 ? tensor.reinterpret(DType::float8_e8m0fnu) : tensor;
  if (!is_floating(numbers.dtype()))
    reject("its scales are {}, not floats", to_string(numbers.dtype()));
  return stored(numbers.astype(DType::float32, Casting::round));
}

Shape unpacked_shape(const Tensor& packed, unsigned bits) {
  Shape shape = packed.shape();
  if (shape.empty()) reject("its codes have no axes");
  shape.back() = checked_mul(shape.back(), bit_width(packed.dtype())) / bits;
  return shape;
}

CodedMatrix plain_codes(const Tensor& codes) {
  if (codes.shape().empty() || bit_width(codes.dtype()) < 8 || bit_width(codes.dtype()) > 32)
    reject("its codes cannot be {}{}", to_string(codes.dtype()), to_string(codes.shape()));
  return {.shape = codes.shape(),
          .codes = stored(codes),
          .bits = bit_width(codes.dtype()),
          .code_type = codes.dtype()};
}

CodedMatrix integer_codes(const Tensor& packed, unsigned bits, Shape shape) {
  if (is_floating(packed.dtype()))
    reject("its codes are {}, not packed integers", to_string(packed.dtype()));
  return {.shape = std::move(shape),
          .codes = stored(packed),
          .bits = bits,
          .book = bits == 8 ? std::vector<float>() : integer_book(bits)};
}

CodedMatrix fp4_codes(const Tensor& packed) {
  return {.shape = unpacked_shape(packed, 4),
          .codes = stored(packed),
          .bits = 4,
          .book = book_of(DType::float4_e2m1fn)};
}

bool fits_blocks(const Shape& shape, const Tensor& scales, std::uint64_t block_rows,
                 std::uint64_t block_columns) {
  return block_rows != 0 && block_columns != 0 &&
         scales.shape() == grid_of(shape, block_rows, block_columns);
}

void set_scales(CodedMatrix& matrix, const Tensor& scales, std::uint64_t block_rows,
                std::uint64_t block_columns) {
  if (!fits_blocks(matrix.shape, scales, block_rows, block_columns))
    reject("its scales have the shape {}, which does not fit its own, {}, in blocks of {} by {}",
           to_string(scales.shape()), to_string(matrix.shape), block_rows, block_columns);
  matrix.scales = scales_in(scales);
  matrix.block_rows = block_rows;
  matrix.block_columns = block_columns;
}

bool set_whole_row_scales(CodedMatrix& matrix, const Tensor& scales) {
  // Axes of length 1 at the end of the scales' shape may be left out.
  Shape shape = scales.shape();
  if (shape.size() < matrix.shape.size()) shape.resize(matrix.shape.size(), 1);
  const std::uint64_t columns = std::max<std::uint64_t>(matrix.shape.back(), 1);
  const std::uint64_t rows = matrix.shape.size() > 2
                                 ? std::max<std::uint64_t>(matrix.shape[matrix.shape.size() - 2], 1)
                                 : 1;
  if (scales.size() == 1) {
    matrix.block_rows = 0;
  } else if (shape == grid_of(matrix.shape, 1, columns)) {
    matrix.block_rows = 1;
  } else if (shape == grid_of(matrix.shape, rows, columns)) {
    matrix.block_rows = rows;
  } else {
    return false;
  }
  matrix.block_columns = 0;
  matrix.scales = scales_in(scales);
  return true;
}

CodedMatrix nvfp4(const Tensor& packed, const Tensor& scales,
                  const std::vector<float>& scale_book) {
  if (scales.dtype() != DType::float8_e4m3fn && scales.dtype() != DType::uint8)
    reject("its scales are {}, not float8_e4m3fn", to_string(scales.dtype()));
  CodedMatrix matrix = fp4_codes(packed);
  set_scales(
      matrix,
      decode({.shape = scales.shape(), .codes = stored(scales), .bits = 8, .book = scale_book}), 1,
      16);
  return matrix;
}

std::vector<float> e4m3_times(float factor) {
  const kernels::DefaultFloatEnvironment environment;
  std::vector<float> book = book_of(DType::float8_e4m3fn);
  for (float& value : book) value *= factor;
  return book;
}

}  // namespace tenfold::schemes
