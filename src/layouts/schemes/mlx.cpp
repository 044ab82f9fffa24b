// MLX keeps a stream of codes along each row of `weight`, with `scales` for groups of them. Affine
// codes are integers, and have `biases` too. The other modes have small floats, and scales of a
// byte.
#include "core/fail.h"
#include "layouts/schemes/scheme.h"

namespace tenfold::schemes {

Tensor decode_mlx(Weight& weight) {
  // A layer's own settings are under its path. It may also be just true, for the usual ones.
  const Value* own = weight.config().find(weight.module());
  const Config config = own != nullptr && own->kind() == Value::Kind::map
                            ? weight.config().section(weight.module())
                            : weight.config();
  const Tensor& packed = weight.at(weight.name());
  const Tensor& scales = weight.at(weight.beside("scales"));
  const std::string mode = config.text("mode", "affine");
  const auto group_size = static_cast<std::uint64_t>(
      config.integer("group_size", weight.config().integer("group_size", 0)));
  const std::int64_t bits = config.integer("bits", weight.config().integer("bits", 0));
  if (packed.dtype() != DType::uint32)
    reject("its codes are {}, not uint32", to_string(packed.dtype()));

  if (mode == "nvfp4") return decode(nvfp4(packed, scales, e4m3_times(1)));
  if (mode != "affine" && mode != "mxfp4" && mode != "mxfp8") refuse_variant("MLX", mode);
  if (mode == "affine" && (bits < 1 || bits > 8))
    refuse_variant("MLX", fmt::format("{} bits", bits));
  const auto width = static_cast<unsigned>(bits);
  CodedMatrix matrix = mode == "mxfp4" ? fp4_codes(packed)
                       : mode == "mxfp8"
                           ? plain_codes(packed.reinterpret(DType::float8_e4m3fn))
                           : integer_codes(packed, width, unpacked_shape(packed, width));
  set_scales(matrix, scales, 1, group_size);
  if (matrix.shape.back() % group_size != 0)
    reject("its rows of {} codes are not whole groups of {}", matrix.shape.back(), group_size);
  if (mode == "affine")
    matrix.biases = scales_in(weight.at(weight.beside("biases"), scales.shape()));
  return decode(matrix);
}

}  // namespace tenfold::schemes
