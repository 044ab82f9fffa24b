// FP8 weights times a scale for the whole, for each row, or for each block. The scale multiplies,
// also where it is called `weight_scale_inv`. ModelOpt's FP8 is the same, and its NVFP4 is E2M1
// codes whose E4M3 scales are multiplied by `weight_scale_2`.
#include <algorithm>
#include <array>

#include "core/dtype.h"
#include "core/fail.h"
#include "layouts/schemes/scheme.h"

namespace tenfold::schemes {
namespace {

const Tensor& scales_of(Weight& weight) {
  for (const std::string& name : {weight.name() + "_scale", weight.beside("qscale_weight")}) {
    if (const Tensor* scales = weight.find(name)) return *scales;
  }
  return weight.at(weight.name() +
                   (weight.config().find("weight_block_size") != nullptr || weight.config().empty()
                        ? "_scale_inv"
                        : "_scale"));
}

}  // namespace

Tensor decode_fp8(Weight& weight) {
  const Tensor& codes = weight.at(weight.name());
  const Tensor* inverse = weight.find(weight.name() + "_scale_inv");
  const Tensor& scales = inverse != nullptr ? *inverse : scales_of(weight);
  if (codes.dtype() == DType::int8 && !weight.config().empty() &&
      fits_blocks(unpacked_shape(codes, 4), scales, 1, 32)) {
    // Experts in packed FP4, among FP8 layers.
    CodedMatrix matrix = fp4_codes(codes);
    set_scales(matrix, scales, 1, 32);
    return decode(matrix);
  }
  if (!is_floating(codes.dtype()) || bit_width(codes.dtype()) != 8)
    fail(ErrorKind::unsupported, "it is {} with scales, and no config says by which scheme",
         to_string(codes.dtype()));

  CodedMatrix matrix = plain_codes(codes);
  // Dividing the shapes would be wrong where the last block is cut short.
  std::vector<std::uint64_t> block = weight.config().lengths("weight_block_size");
  if (!block.empty() && block.size() != 2)
    reject("the weight_block_size does not have two lengths");
  if ((block.empty() || scales.size() == 1) && set_whole_row_scales(matrix, scales))
    return decode(matrix);
  if (block.empty()) block = {128, 128};
  set_scales(matrix, scales, block[0], block[1]);
  return decode(matrix);
}

Tensor decode_modelopt(Weight& weight) {
  const std::string algorithm = weight.config().text("quant_algo");
  constexpr std::array known{"FP8", "FP8_PER_CHANNEL_PER_TOKEN", "NVFP4", "W4A16_NVFP4",
                             "MIXED_PRECISION"};
  if (std::ranges::count(known, algorithm) == 0) refuse_variant("ModelOpt", algorithm);
  if (weight.find(weight.beside("pre_quant_scale")) != nullptr)
    refuse_variant("ModelOpt", "pre_quant_scale");
  const Tensor& codes = weight.at(weight.name());
  if (codes.dtype() != DType::uint8) return decode_fp8(weight);
  const Tensor& scales = weight.at(weight.name() + "_scale");
  return decode(nvfp4(codes, scales, e4m3_times(weight.number(weight.name() + "_scale_2"))));
}

}  // namespace tenfold::schemes
