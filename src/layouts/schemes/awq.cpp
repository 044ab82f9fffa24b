// AWQ's GEMM layout stores a weight transposed, with eight outputs in each 32-bit word of `qweight`
// and of `qzeros`. From low to high, a word's nibbles are outputs 0, 2, 4, 6, 1, 3, 5 and 7.
#include "core/fail.h"
#include "core/text.h"
#include "layouts/schemes/scheme.h"

namespace tenfold::schemes {
namespace {

/// The codes of a matrix of such words, with a row for each output.
CodedMatrix by_output(const Weight& weight, const Tensor& words) {
  if (words.dtype() != DType::int32 && words.dtype() != DType::uint32)
    reject("its codes are {}, not int32", to_string(words.dtype()));
  return {.shape = {8 * words.shape()[1], words.shape()[0]},
          .codes = stored(weight.transposed(words)),
          .bits = 4,
          .row_shifts = {0, 16, 4, 20, 8, 24, 12, 28}};
}

}  // namespace

Tensor decode_awq(Weight& weight) {
  const Config& config = weight.config();
  const std::string version = lowercase(config.text("version", config.text("format", "gemm")));
  if (version != "gemm") refuse_variant("AWQ", version);
  if (const auto bits = config.integer("bits", config.integer("w_bit", 4)); bits != 4)
    refuse_variant("AWQ", fmt::format("{} bits", bits));
  if (lowercase(config.text("backend")) == "llm-awq") refuse_variant("AWQ", "llm-awq");

  const Tensor& packed = weight.matrix(weight.beside("qweight"));
  const Tensor& scales = weight.matrix(weight.beside("scales"));
  CodedMatrix matrix = by_output(weight, packed);
  const std::int64_t group_size = config.integer("group_size", config.integer("q_group_size", -1));
  if (group_size > 0 && matrix.shape[1] % static_cast<std::uint64_t>(group_size) != 0)
    reject("it has {} inputs, which does not fit groups of {}", matrix.shape[1], group_size);
  set_scales(matrix, weight.transposed(scales), 1,
             group_size > 0 ? static_cast<std::uint64_t>(group_size) : matrix.shape[1]);
  matrix.zeros = stored(decode(by_output(
      weight, weight.at(weight.beside("qzeros"), {scales.shape()[0], packed.shape()[1]}))));
  return decode(matrix);
}

}  // namespace tenfold::schemes
