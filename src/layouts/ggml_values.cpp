// Lazily between float32 and ggml's blocks.
#include <algorithm>
#include <cstring>

#include "core/checked.h"
#include "core/dtype.h"
#include "core/text.h"
#include "io/transform.h"
#include "kernels/blocks.h"
#include "layouts/ggml.h"
#include "model/layout.h"

namespace tenfold {
namespace {

class FromBlocks final : public io::BlockMap {
 public:
  FromBlocks(const SourcePtr& blocks, const BlockType& type)
      : BlockMap(blocks, io::Operation("from blocks", type.id),
                 {.in = type.bytes,
                  .out = type.elements * sizeof(float),
                  .out_alignment = alignof(float)}),
        type_(type) {}

 private:
  void map(std::uint64_t /*first*/, std::span<const std::byte> in,
           std::span<std::byte> out) const override {
    kernels::dequantize(type_, in, reinterpret_cast<float*>(out.data()));
  }

  const BlockType& type_;
};

class ToBlocks final : public io::BlockMap {
 public:
  ToBlocks(const SourcePtr& floats, const BlockType& type)
      : BlockMap(floats, io::Operation("to blocks", type.id),
                 {.in = type.elements * sizeof(float),
                  .out = type.bytes,
                  .in_alignment = alignof(float)}),
        type_(type) {}

 private:
  void map(std::uint64_t first, std::span<const std::byte> in,
           std::span<std::byte> out) const override {
    const std::span values(reinterpret_cast<const float*>(in.data()), in.size() / sizeof(float));
    if (const auto fault = kernels::quantize(type_, values, out.data())) {
      const std::uint64_t index = first * type_.elements + *fault;
      throw CastError(
          fmt::format("element {} ({}) is out of range for {}", index, values[*fault], type_.name),
          index, CastReason::out_of_range);
    }
  }

  const BlockType& type_;
};

}  // namespace

Tensor decode_blocks(const Tensor& tensor) {
  const BlockType* type = ggml_type_of(tensor);
  if (type == nullptr)
    fail(ErrorKind::unsupported, "its blocks are not of ggml's size for {}, or span rows",
         tensor.layout());
  return {tensor.shape(),
          Part{.dtype = DType::float32,
               .source = std::make_shared<FromBlocks>(tensor.parts()[0].source, *type)}};
}

const BlockType& quantizer_for(std::string_view name) {
  const auto* type = std::ranges::find(block_types, lowercase(name), &BlockType::name);
  if (type == block_types.end() || !kernels::can_quantize(*type))
    fail(ErrorKind::invalid_argument,
         "cannot quantize to {}; choose q8_0, q4_0, q4_1, q5_0 or q5_1", quote(name));
  return *type;
}

bool fills_blocks(const Tensor& tensor, const BlockType& type) {
  return is_dense(tensor) && is_floating(tensor.dtype()) && !tensor.shape().empty() &&
         tensor.shape().back() % type.elements == 0;
}

Tensor Tensor::quantize(std::string_view type_name) const {
  const BlockType& type = quantizer_for(type_name);
  const Part& part = dense_part(*this, "quantize");
  if (!fills_blocks(*this, type)) {
    fail(ErrorKind::invalid_argument,
         "cannot quantize {} of shape {}: {} takes real floats in rows of a multiple of {}",
         describe_type(part), to_string(shape()), type.name, type.elements);
  }
  const SourcePtr floats = astype(DType::float32, Casting::round).parts()[0].source;
  return block_tensor(type, shape(), std::make_shared<ToBlocks>(floats, type), attributes());
}

}  // namespace tenfold
