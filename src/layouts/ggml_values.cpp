// Lazily between float32 and ggml's blocks.
#include <algorithm>
#include <cmath>
#include <cstring>

#include "core/checked.h"
#include "core/dtype.h"
#include "core/nearest.h"
#include "core/text.h"
#include "io/transform.h"
#include "kernels/blocks.h"
#include "kernels/float_environment.h"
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

/// `first` is the position of the first of the values in their tensor.
void encode_blocks(const BlockType& type, std::uint64_t first, std::span<const std::byte> in,
                   std::byte* out, std::span<const float> importance = {}) {
  const std::span values(reinterpret_cast<const float*>(in.data()), in.size() / sizeof(float));
  if (const auto fault = kernels::quantize(type, values, out, importance)) {
    const std::uint64_t index = first + *fault;
    throw CastError(
        fmt::format("element {} ({}) is out of range for {}", index, values[*fault], type.name),
        index, CastReason::out_of_range);
  }
}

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
    encode_blocks(type_, first * type_.elements, in, out.data());
  }

  const BlockType& type_;
};

/// Works a row at a time, since a row's variance enters the weights of some types.
class ToWeighedBlocks final : public io::BlockMap {
 public:
  ToWeighedBlocks(const SourcePtr& floats, const Shape& shape, const BlockType& type,
                  Importance importance)
      : BlockMap(floats,
                 io::Operation("to weighed blocks", type.id,
                               reinterpret_cast<std::uintptr_t>(importance.sums.get())),
                 {.in = shape.back() * sizeof(float),
                  .out = shape.back() / type.elements * type.bytes,
                  .in_alignment = alignof(float)}),
        type_(type),
        rows_(shape[shape.size() - 2]),
        columns_(shape.back()),
        importance_(std::move(importance)) {}

 private:
  void map(std::uint64_t first, std::span<const std::byte> in,
           std::span<std::byte> out) const override {
    std::vector<float> weights;
    const std::uint64_t row_size = columns_ * sizeof(float);
    for (std::uint64_t i = 0; i < in.size() / row_size; ++i) {
      if (i == 0 || (first + i) % rows_ == 0) weights = weights_of((first + i) / rows_);
      encode_blocks(type_, (first + i) * columns_, in.subspan(i * row_size, row_size),
                    &out[i * (columns_ / type_.elements) * type_.bytes], weights);
    }
  }

  /// The columns of an expert that was never chosen all count alike.
  std::vector<float> weights_of(std::uint64_t matrix) const {
    const kernels::DefaultFloatEnvironment environment;
    std::vector<float> weights(columns_);
    importance_.sums->read(matrix * columns_ * sizeof(float),
                           std::as_writable_bytes(std::span(weights)));
    const float count = importance_.counts[matrix % importance_.counts.size()];
    for (float& weight : weights) {
      weight = count > 0 ? weight / count : 1;
      if (!std::isfinite(weight) || weight < 0)
        reject("its importance matrix has the value {}", weight);
    }
    return weights;
  }

  const BlockType& type_;
  std::uint64_t rows_;
  std::uint64_t columns_;
  Importance importance_;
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
  if (type != block_types.end() && kernels::can_quantize(*type)) return *type;
  const std::string typed = lowercase(name);
  Nearest nearest(typed);
  for (const BlockType& each : block_types) {
    if (kernels::can_quantize(each)) nearest.consider(each.name);
  }
  fail(ErrorKind::invalid_argument,
       "cannot quantize to {}; choose q8_0, q4_0, q4_1, q5_0, q5_1 or q2_k to q6_k. Recipes such "
       "as q4_k_m are for converting a model to GGUF{}",
       quote(name), nearest.advice());
}

bool fills_blocks(const Tensor& tensor, const BlockType& type) {
  return is_dense(tensor) && is_floating(tensor.dtype()) && !tensor.shape().empty() &&
         tensor.shape().back() % type.elements == 0;
}

Tensor quantize_by_importance(const Tensor& tensor, const BlockType& type,
                              const Importance& importance) {
  Tensor plain = tensor.quantize(type.name);
  if (tensor.size() == 0) return plain;
  const Shape& shape = tensor.shape();
  const std::uint64_t needed = tensor.size() / shape[shape.size() - 2];
  if (importance.sums->size() != needed * sizeof(float))
    fail(ErrorKind::invalid_argument,
         "it needs {} values of importance, and the matrix has {}; that is for another model",
         needed, importance.sums->size() / sizeof(float));
  const SourcePtr& floats = plain.parts()[0].source->inputs()[0];
  return block_tensor(type, shape,
                      std::make_shared<ToWeighedBlocks>(floats, shape, type, importance),
                      tensor.attributes());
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
