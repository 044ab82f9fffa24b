// gpt-oss keeps its experts as MXFP4: `_blocks` of 32 E2M1 codes in 16 bytes, and E8M0 `_scales`,
// with a row for each output. transformers' dense experts have a row for each input instead.
// Turning the codes is an eighth of the work of turning the values, and leaves two rows in each row
// of bytes.
#include "core/fail.h"
#include "layouts/schemes/scheme.h"

namespace tenfold::schemes {

Tensor decode_gpt_oss(Weight& weight) {
  const Tensor& blocks = weight.at(weight.name() + "_blocks");
  const Shape& shape = blocks.shape();
  if (blocks.dtype() != DType::uint8 || shape.size() != 4 || shape[3] != 16)
    reject("its blocks are {}{}, not bytes of shape [experts, outputs, blocks, 16]",
           to_string(blocks.dtype()), to_string(shape));
  const Tensor& scales = weight.at(weight.name() + "_scales", {shape[0], shape[1], shape[2]});
  CodedMatrix matrix{
      .shape = {shape[0], 32 * shape[2], shape[1]},
      .codes = stored(weight.transposed(blocks.reshape({shape[0], shape[1], 16 * shape[2]}))),
      .bits = 4,
      .book = book_of(DType::float4_e2m1fn),
      .row_shifts = {0, 4}};
  set_scales(matrix, weight.transposed(scales), 32, 1);
  return decode(matrix);
}

}  // namespace tenfold::schemes
