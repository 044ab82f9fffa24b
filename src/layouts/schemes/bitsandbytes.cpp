// bitsandbytes' 4-bit weights are the flat tensor's codes, high nibble first, with a code book and
// an `absmax` for each block. With double quantization those are 8-bit codes in turn. The shape is
// only in a tensor of JSON text. Its int8 weights have a scale for each row, `SCB`, out of 127.
#include "core/checked.h"
#include "core/dtype.h"
#include "core/fail.h"
#include "core/shape.h"
#include "layouts/schemes/scheme.h"

namespace tenfold::schemes {
namespace {

std::vector<float> code_book(Weight& weight, const std::string& name, std::uint64_t size) {
  return weight.at(name, {size}).to_vector<float>(Casting::round);
}

Tensor decode_int8(Weight& weight, const Tensor& scales) {
  if (const std::string format = weight.beside("weight_format");
      weight.find(format) != nullptr && weight.number(format) != 0)
    refuse_variant("bitsandbytes", "tiled int8");
  const Tensor& codes = weight.matrix(weight.name());
  CodedMatrix matrix = plain_codes(codes);
  if (codes.dtype() != DType::int8 || scales.shape() != Shape{codes.shape()[0]})
    reject("it is {}{}, which does not fit int8 with an SCB of shape {}", to_string(codes.dtype()),
           to_string(codes.shape()), to_string(scales.shape()));
  matrix.scales = scales_in(scales);
  matrix.factor = 1.0F / 127;
  return decode(matrix);
}

std::uint64_t block_size(const Config& state, std::string_view key) {
  const std::int64_t size = state.integer(key, 0);
  if (size <= 0) reject("its quant_state has no {}", key);
  return static_cast<std::uint64_t>(size);
}

Tensor absmax_of(Weight& weight, const Config& state) {
  const Tensor& absmax = weight.at(weight.name() + ".absmax");
  if (absmax.dtype() != DType::uint8) return absmax;
  CodedMatrix nested{.shape = {absmax.size()},
                     .codes = stored(absmax),
                     .bits = 8,
                     .book = code_book(weight, weight.name() + ".nested_quant_map", 256)};
  set_scales(nested, weight.at(weight.name() + ".nested_absmax"), 1,
             block_size(state, "nested_blocksize"));
  const Value* offset = state.find("nested_offset");
  if (offset == nullptr) reject("its quant_state has no nested_offset");
  nested.bias = static_cast<float>(offset->as_double());
  return decode(nested);
}

}  // namespace

Tensor decode_bitsandbytes(Weight& weight) {
  for (const std::string& name : {weight.beside("SCB"), weight.name() + ".SCB"}) {
    if (const Tensor* scales = weight.find(name)) {
      weight.find(weight.name() + ".CB");  // A pickled Parameter has its codes under this name too.
      return decode_int8(weight, *scales);
    }
  }
  const Tensor& codes = weight.at(weight.name());
  if (codes.dtype() == DType::int8 && weight.find(weight.name() + ".absmax") == nullptr)
    weight.at(weight.beside("SCB"));
  const std::string prefix = weight.name() + ".quant_state.bitsandbytes__";
  const Config state =
      weight.json(prefix + (weight.find(prefix + "fp4") != nullptr ? "fp4" : "nf4"));
  const Shape shape = state.lengths("shape");
  const std::uint64_t count = element_count(shape);
  // The bytes may be typed as anything, which lets FSDP shard them with the other weights.
  if (codes.nbytes() != align_up(ceil_div(count, 2), item_size(codes.dtype())))
    reject("its codes have {} bytes, which does not fit the shape {}", codes.nbytes(),
           to_string(shape));
  CodedMatrix matrix{.shape = {count},
                     .codes = stored(codes),
                     .bits = 4,
                     .book = code_book(weight, weight.name() + ".quant_map", 16),
                     .high_nibble_first = true};
  set_scales(matrix, absmax_of(weight, state), 1, block_size(state, "blocksize"));
  return decode(matrix).reshape(shape);
}

}  // namespace tenfold::schemes
