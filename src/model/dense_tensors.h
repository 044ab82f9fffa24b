#pragma once

#include <tenfold/tensor.h>

#include <cstddef>
#include <vector>

#include "io/pool.h"
#include "model/tensor_data.h"

namespace tenfold {

/// Makes the dense tensors of one file. They lie side by side and share their shapes, so most cost
/// no allocation.
class DenseTensors {
 public:
  explicit DenseTensors(std::size_t expected) : pool_(expected) {}

  /// As `Tensor(shape, data)`.
  Tensor make(const Shape& shape, Part data);

 private:
  io::Pool<Tensor::Data> pool_;
  /// Tensors of the current page that each have another shape.
  std::vector<const Tensor::Data*> shapes_;
};

}  // namespace tenfold
