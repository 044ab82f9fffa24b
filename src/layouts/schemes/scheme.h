/// The ways in which libraries store a quantized weight as several tensors of a checkpoint. Each
/// scheme is a file here and a row in table.cpp.
#pragma once

#include <tenfold/archive.h>

#include <atomic>
#include <memory>
#include <string>
#include <string_view>
#include <vector>

#include "io/chunk_cache.h"
#include "layouts/schemes/coded_matrix.h"
#include "model/config.h"

namespace tenfold::schemes {

/// What the weights of one checkpoint share.
struct Checkpoint {
  const Archive& archive;
  /// The `quantization_config`, or what stands for it; it may be empty.
  Config config;
  std::shared_ptr<io::ChunkCache> bands = std::make_shared<io::ChunkCache>();
  /// For a warning that is given once, when values are read.
  std::shared_ptr<std::atomic<bool>> has_warned = std::make_shared<std::atomic<bool>>();
};

/// The tensors of one weight. It notes which of them are asked for, since those are replaced.
class Weight {
 public:
  Weight(const Checkpoint& checkpoint, std::string name)
      : checkpoint_(checkpoint), name_(std::move(name)) {}

  /// The dense weight's name, and the same without its ".weight".
  const std::string& name() const { return name_; }
  std::string module() const { return name_.substr(0, name_.rfind('.')); }
  const Checkpoint& checkpoint() const { return checkpoint_; }
  const Config& config() const { return checkpoint_.config; }
  const std::vector<std::string>& used() const { return used_; }

  /// The name of another tensor of the same module, such as "scales".
  std::string beside(std::string_view last) const {
    return name_.substr(0, name_.rfind('.') + 1).append(last);
  }
  /// Null if there is no such tensor.
  const Tensor* find(const std::string& name);
  /// Throws if there is none.
  const Tensor& at(const std::string& name);
  /// The same for one that must have this shape, or this many axes.
  const Tensor& at(const std::string& name, const Shape& shape);
  const Tensor& matrix(const std::string& name);
  /// Reads a tensor of one number, or of JSON text.
  float number(const std::string& name);
  Config json(const std::string& name);

  /// The tensor with its last two axes swapped, to be read from front to back.
  Tensor transposed(const Tensor& tensor) const;

 private:
  const Checkpoint& checkpoint_;
  std::string name_;
  std::vector<std::string> used_;
};

struct Scheme {
  /// A tensor whose name has this ending belongs to the weight with that one in its place.
  struct Ending {
    std::string_view stored;
    std::string_view dense;
  };

  /// As people call it.
  std::string_view name;
  /// The values of `quant_method` that stand for it.
  std::vector<std::string_view> methods;
  /// The first that fits counts.
  std::vector<Ending> endings;
  /// The lazy float32 values. Throws for a variant that is not known, or tensors that do not fit.
  Tensor (*decode)(Weight& weight);
};

Tensor decode_awq(Weight& weight);
Tensor decode_bitsandbytes(Weight& weight);
Tensor decode_comfy(Weight& weight);
Tensor decode_compressed_tensors(Weight& weight);
Tensor decode_fp8(Weight& weight);
Tensor decode_gpt_oss(Weight& weight);
Tensor decode_gptq(Weight& weight);
Tensor decode_mlx(Weight& weight);
Tensor decode_modelopt(Weight& weight);

// What several schemes share.

[[noreturn]] void refuse_variant(std::string_view scheme, std::string_view variant);

inline const SourcePtr& stored(const Tensor& tensor) { return tensor.parts()[0].source; }
/// A tensor's numbers as float32. Bytes stand for powers of two, as E8M0 does.
SourcePtr scales_in(const Tensor& tensor);
/// The shape of the codes that fill a tensor's rows.
Shape unpacked_shape(const Tensor& packed, unsigned bits);
/// The codes of a tensor whose elements are numbers, as FP8 and int8 are.
CodedMatrix plain_codes(const Tensor& codes);
/// Unsigned integers in a stream along each row, and E2M1 floats likewise.
CodedMatrix integer_codes(const Tensor& packed, unsigned bits, Shape shape);
CodedMatrix fp4_codes(const Tensor& packed);
/// Gives the matrix scales for blocks of this size. Throws unless they have the shape for that.
void set_scales(CodedMatrix& matrix, const Tensor& scales, std::uint64_t block_rows,
                std::uint64_t block_columns);
/// Whether `set_scales` would take them.
bool fits_blocks(const Shape& shape, const Tensor& scales, std::uint64_t block_rows,
                 std::uint64_t block_columns);
/// The same for one scale in all, one for each matrix of a stack, or one for each row. Returns
/// whether the scales are such.
bool set_whole_row_scales(CodedMatrix& matrix, const Tensor& scales);
/// NVFP4: E2M1 codes in blocks of 16, whose E4M3 scales stand for the values of `scale_book`.
CodedMatrix nvfp4(const Tensor& packed, const Tensor& scales, const std::vector<float>& scale_book);
/// E4M3's values times a factor.
std::vector<float> e4m3_times(float factor);

}  // namespace tenfold::schemes
