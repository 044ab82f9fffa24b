#include "architectures/edits.h"

#include <algorithm>

#include "core/dtype.h"
#include "io/transform.h"
#include "kernels/float_environment.h"
#include "transforms/cast.h"
#include "transforms/concatenate.h"
#include "transforms/strided.h"

namespace tenfold::architectures {
namespace {

class Shifted final : public io::BlockMap {
 public:
  Shifted(const SourcePtr& floats, int amount)
      : BlockMap(floats, io::Operation("add", amount),
                 {sizeof(float), sizeof(float), alignof(float), alignof(float)}),
        amount_(static_cast<float>(amount)) {}

 private:
  void map(std::uint64_t /*first*/, std::span<const std::byte> in,
           std::span<std::byte> out) const override {
    const kernels::DefaultFloatEnvironment environment;
    std::ranges::transform(
        std::span(reinterpret_cast<const float*>(in.data()), in.size() / sizeof(float)),
        reinterpret_cast<float*>(out.data()), [&](float value) { return value + amount_; });
  }

  float amount_;
};

/// Takes the tensor in the shape `grid`, and swaps the axes `first` and `first + 1` of that.
Tensor with_axes_swapped(const Tensor& tensor, const Shape& grid, std::size_t first,
                         const Shape& shape) {
  return transforms::rearrange(tensor, [&](const Tensor& values) -> Tensor {
    transforms::Strided view =
        transforms::as_strided(values.parts()[0].source, grid, item_size(values.dtype()));
    std::swap(view.shape[first], view.shape[first + 1]);
    std::swap(view.strides[first], view.strides[first + 1]);
    return {shape, Part{.dtype = values.dtype(), .source = transforms::gather(std::move(view))}};
  });
}

}  // namespace

Tensor edited(const Tensor& tensor, Edit edit, const Sizes& sizes, Direction direction) {
  const Shape& shape = tensor.shape();
  if (edit == Edit::add_one) {
    const SourcePtr floats = tensor.astype(DType::float32, Casting::round).parts()[0].source;
    return {shape, Part{.dtype = DType::float32,
                        .source = std::make_shared<Shifted>(
                            floats, direction == Direction::to_gguf ? 1 : -1)}};
  }
  if (edit == Edit::transpose && shape.size() == 2)
    return with_axes_swapped(tensor, shape, 0, {shape[1], shape[0]});
  if (edit != Edit::pair_rows) return tensor;
  Shape grid{shape[0] / sizes.head_size, 2, sizes.head_size / 2, tensor.size() / shape[0]};
  if (direction == Direction::from_gguf) std::swap(grid[1], grid[2]);
  return with_axes_swapped(tensor, grid, 1, shape);
}

Tensor stacked(const std::vector<Tensor>& tensors) {
  const bool are_alike = std::ranges::all_of(
      tensors, [&](const Tensor& each) { return each.dtype() == tensors[0].dtype(); });
  const DType dtype = are_alike ? tensors[0].dtype() : DType::float32;
  const bool has_unrounded = std::ranges::any_of(
      tensors, [&](const Tensor& each) { return transforms::unrounded(each).dtype() != dtype; });
  const DType joined = has_unrounded && bit_width(dtype) < 32 ? DType::float32 : dtype;
  std::vector<SourcePtr> sources;
  sources.reserve(tensors.size());
  for (const Tensor& each : tensors) sources.push_back(each.astype(joined).parts()[0].source);
  Shape shape = tensors[0].shape();
  shape.insert(shape.begin(), tensors.size());
  const Tensor whole(std::move(shape),
                     Part{.dtype = joined, .source = transforms::concatenate(std::move(sources))});
  return transforms::round_provisionally(whole, dtype, Casting::round);
}

}  // namespace tenfold::architectures
