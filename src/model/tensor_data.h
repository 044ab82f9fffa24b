#pragma once

#include <tenfold/tensor.h>

#include <memory>
#include <string>
#include <vector>

#include "core/shape.h"
#include "model/layout.h"

namespace tenfold {

/// A file may have millions of tensors, so what a plain dense one does not need is kept apart.
struct Tensor::Data {
  struct More {
    std::string layout_id;
    std::vector<Part> parts;
    Attributes attributes;
    std::vector<Tensor> children{};
  };

  Data(Shape axes, Part data)
      : dtype(data.dtype),
        size(element_count(axes)),
        own_shape(std::move(axes)),
        only(std::move(data)) {}
  /// Refers to the shape of a neighbour, which must live as long.
  Data(const Data* alike, Part data)
      : dtype(data.dtype), size(alike->size), shape(alike->shape), only(std::move(data)) {}
  Data(const Layout& row, DType type, Shape axes, More rest)
      : layout(&row),
        dtype(type),
        size(element_count(axes)),
        own_shape(std::move(axes)),
        more(std::make_unique<More>(std::move(rest))) {}

  const Layout* layout = &dense_layout();
  DType dtype;
  std::uint64_t size;
  Shape own_shape{};
  const Shape* shape = &own_shape;
  Part only{};
  std::unique_ptr<const More> more{};
};

}  // namespace tenfold
