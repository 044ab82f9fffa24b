// GPTQ stores a weight transposed. `qweight` is a stream of codes down each column, `qzeros` one
// along each row, `scales` has a row for each group of inputs, and `g_idx` each input's group.
#include <cstring>

#include "core/checked.h"
#include "core/dtype.h"
#include "core/fail.h"
#include "core/text.h"
#include "io/job.h"
#include "io/transform.h"
#include "layouts/schemes/scheme.h"

namespace tenfold::schemes {
namespace {

/// Version 1 stores each zero point less 1. GPTQModel subtracts from whole words, so that a true 0
/// borrows from its neighbour, and this undoes that. For 3 bits it subtracts field by field.
class RestoredZeros final : public io::BlockMap {
 public:
  RestoredZeros(const Tensor& zeros, unsigned bits, std::shared_ptr<std::atomic<bool>> has_warned)
      : BlockMap(stored(zeros), io::Operation("GPTQ zeros", bits, zeros.dtype()),
                 blocks_for(zeros, bits)),
        bits_(bits),
        word_size_(blocks_for(zeros, bits).in),
        has_warned_(std::move(has_warned)) {}

 private:
  static Blocks blocks_for(const Tensor& zeros, unsigned bits) {
    const std::uint64_t size = bits == 3 ? 3 : item_size(zeros.dtype());
    return {.in = size, .out = size};
  }

  void map(std::uint64_t /*first*/, std::span<const std::byte> in,
           std::span<std::byte> out) const override {
    const std::uint64_t full = (1U << bits_) - 1;
    std::uint64_t ones = 0;
    for (std::uint64_t bit = 0; bit < 8 * word_size_; bit += bits_) ones |= std::uint64_t{1} << bit;
    bool has_full_field = false;
    for (std::size_t at = 0; at < in.size(); at += word_size_) {
      std::uint64_t word = 0;
      std::memcpy(&word, &in[at], word_size_);
      std::uint64_t full_fields = word & ones;
      for (unsigned bit = 1; bit < bits_; ++bit) full_fields &= word >> bit;
      has_full_field |= full_fields != 0;
      word = bits_ == 3 ? (word - full_fields * full) + (ones - full_fields) : word + ones;
      std::memcpy(&out[at], &word, word_size_);
    }
    if (has_full_field && !has_warned_->exchange(true))
      io::Job::warn(name() +
                    ": some GPTQ zero points are stored as all ones. They are read as GPTQModel "
                    "reads them, as 0; other writers may mean something else");
  }

  unsigned bits_;
  std::uint64_t word_size_;
  std::shared_ptr<std::atomic<bool>> has_warned_;
};

/// Whether the zero points are stored less 1. Throws for the layouts that only share GPTQ's names.
bool is_version_1(const Config& config) {
  const std::string format =
      lowercase(config.text("checkpoint_format", config.text("format", "gptq")));
  if (config.flag("is_marlin_format", false)) refuse_variant("GPTQ", "marlin");
  if (format != "gptq" && format != "gptq_v2") refuse_variant("GPTQ", format);
  return format == "gptq";
}

}  // namespace

Tensor decode_gptq(Weight& weight) {
  const Config& config = weight.config();
  const bool is_offset = is_version_1(config);
  const Tensor& packed = weight.matrix(weight.beside("qweight"));
  const Tensor& scales = weight.matrix(weight.beside("scales"));
  const Tensor& packed_zeros = weight.matrix(weight.beside("qzeros"));
  const Tensor* groups = weight.find(weight.beside("g_idx"));

  // Some layers may have settings of their own, which then follow from their shapes.
  const bool varies = !config.section("dynamic").empty() || !config.section("extra_config").empty();
  const std::uint64_t group_count = scales.shape()[0];
  const std::uint64_t outputs = packed.shape()[1];
  const std::uint64_t zero_bits = unpacked_shape(packed_zeros, 1)[1];
  const std::int64_t stated_bits = config.integer("bits", 0);
  const std::uint64_t bits =
      varies || stated_bits == 0 ? zero_bits / outputs : static_cast<std::uint64_t>(stated_bits);
  if (bits != 2 && bits != 3 && bits != 4 && bits != 8)
    refuse_variant("GPTQ", fmt::format("{} bits", bits));
  if (scales.shape()[1] != outputs || packed_zeros.shape()[0] != group_count ||
      zero_bits != bits * outputs)
    reject("its qweight {}, qzeros {} and scales {} do not fit each other at {} bits",
           to_string(packed.shape()), to_string(packed_zeros.shape()), to_string(scales.shape()),
           bits);

  const auto width = static_cast<unsigned>(bits);
  const Tensor rows = weight.transposed(packed);
  if (unpacked_shape(rows, 1)[1] % bits != 0)
    reject("its qweight {} does not hold whole codes of {} bits", to_string(packed.shape()), bits);
  CodedMatrix matrix = integer_codes(rows, width, unpacked_shape(rows, width));
  const std::uint64_t inputs = matrix.shape[1];
  const std::int64_t stated_size = config.integer("group_size", -1);
  std::uint64_t group_size = stated_size > 0 ? static_cast<std::uint64_t>(stated_size) : inputs;
  if (ceil_div(inputs, group_size) != group_count && varies && inputs % group_count == 0)
    group_size = inputs / group_count;
  set_scales(matrix, weight.transposed(scales), 1, group_size);
  if (groups != nullptr) matrix.groups = stored(groups->astype(DType::int32));

  CodedMatrix zeros = integer_codes(packed_zeros, width, {group_count, outputs});
  if (is_offset)
    zeros.codes =
        std::make_shared<RestoredZeros>(packed_zeros, width, weight.checkpoint().has_warned);
  matrix.zeros = stored(weight.transposed(decode(zeros)));
  return decode(matrix);
}

}  // namespace tenfold::schemes
