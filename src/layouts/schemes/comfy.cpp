// ComfyUI's single files have no config. In old ones, a tensor `scaled_fp8` marks the file and each
// layer has a `scale_weight`. In new ones each layer has a `weight_scale`, and its format is in a
// tensor of JSON text or in the file's metadata, which then stands for the config.
#include "core/checked.h"
#include "core/dtype.h"
#include "core/fail.h"
#include "layouts/schemes/scheme.h"
#include "transforms/bands.h"
#include "transforms/strided.h"

namespace tenfold::schemes {
namespace {

/// cuBLAS wants scales in tiles of 128 rows by 4 columns. In a tile, rows that are 32 apart lie
/// side by side.
Tensor untiled(const Weight& weight, const Tensor& scales, std::uint64_t rows,
               std::uint64_t columns) {
  const std::uint64_t tiles_down = ceil_div(rows, 128);
  const std::uint64_t tiles_across = ceil_div(columns, 4);
  if (item_size(scales.dtype()) != 1 || scales.size() != tiles_down * tiles_across * 512)
    reject("its scales are {}{}, which does not fit {} rows of {} in tiles",
           to_string(scales.dtype()), to_string(scales.shape()), rows, columns);
  const SourcePtr in_rows =
      transforms::gather({stored(scales),
                          0,
                          {tiles_down, 4, 32, tiles_across, 4},
                          {static_cast<std::int64_t>(tiles_across * 512), 4, 16, 512, 1},
                          1});
  const Tensor padded(
      {tiles_down * 128, tiles_across * 4},
      Part{.dtype = scales.dtype(),
           .source = transforms::in_bands(in_rows, tiles_across * 512, weight.checkpoint().bands)});
  return padded.slice(
      {Slice{0, static_cast<std::int64_t>(rows)}, Slice{0, static_cast<std::int64_t>(columns)}});
}

}  // namespace

Tensor decode_comfy(Weight& weight) {
  const std::string marker = weight.beside("comfy_quant");
  const Config layer = weight.find(marker) != nullptr
                           ? weight.json(marker)
                           : weight.config().section("layers").section(weight.module());
  const std::string format = layer.text("format", weight.config().text("format"));
  if (layer.flag("convrot", false)) refuse_variant("ComfyUI", "convrot");
  const Tensor* old_scale = weight.find(weight.beside("scale_weight"));
  const Tensor& scales = old_scale != nullptr ? *old_scale : weight.at(weight.name() + "_scale");
  if (format == "nvfp4") {
    const Tensor& packed = weight.matrix(weight.name());
    const Tensor in_rows =
        untiled(weight, scales, packed.shape()[0], ceil_div(unpacked_shape(packed, 4)[1], 16));
    CodedMatrix matrix =
        nvfp4(packed, in_rows, e4m3_times(weight.number(weight.name() + "_scale_2")));
    matrix.high_nibble_first = true;
    return decode(matrix);
  }
  const Tensor& codes = weight.at(weight.name());
  const bool is_fp8 = format == "float8_e4m3fn" || format == "float8_e5m2";
  if (!is_fp8 && (!format.empty() || !is_floating(codes.dtype())))
    refuse_variant("ComfyUI", format.empty() ? to_string(codes.dtype()) : format);
  CodedMatrix matrix =
      plain_codes(codes.dtype() == DType::uint8 ? codes.reinterpret(parse_dtype(format)) : codes);
  if (!is_floating(matrix.code_type) || !set_whole_row_scales(matrix, scales))
    reject("it is {}{}, which does not fit FP8 with a scale of shape {}", to_string(codes.dtype()),
           to_string(codes.shape()), to_string(scales.shape()));
  return decode(matrix);
}

}  // namespace tenfold::schemes
