#include "model/dense_tensors.h"

#include <algorithm>

namespace tenfold {

Tensor DenseTensors::make(const Shape& shape, Part data) {
  // A model has few shapes. Past this many, searching would cost more than allocating.
  constexpr std::size_t most_shapes = 16;
  if (pool_.starts_page()) shapes_.clear();
  const auto alike = std::ranges::find(shapes_, shape, &Tensor::Data::own_shape);
  const bool is_new = alike == shapes_.end();
  auto made = is_new ? pool_.make(shape, std::move(data)) : pool_.make(*alike, std::move(data));
  if (is_new && shapes_.size() < most_shapes) shapes_.push_back(made.get());
  Tensor tensor(std::move(made));
  check_layout(tensor);
  return tensor;
}

}  // namespace tenfold
