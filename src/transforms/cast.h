#pragma once

#include <tenfold/tensor.h>

#include <functional>
#include <optional>

namespace tenfold::transforms {

/// A source of computed float32 values that can round them itself, which saves a cast its own pass.
class RoundsToBfloat16 {
 public:
  RoundsToBfloat16() = default;
  RoundsToBfloat16(const RoundsToBfloat16&) = delete;
  RoundsToBfloat16& operator=(const RoundsToBfloat16&) = delete;
  virtual ~RoundsToBfloat16() = default;

  /// Fills the start of `out` with finite values from the element `first` on. Returns how many.
  virtual std::uint64_t read_rounded(std::uint64_t first, std::span<std::byte> out) const = 0;
};

/// Applies the option `dtype`: lazily casts a real floating tensor, or such children of a nested
/// one. Other tensors, quantized ones among them, are returned unchanged, as all are without a
/// `dtype`.
Tensor cast_floating(const Tensor& tensor, std::optional<DType> dtype, Casting casting);

/// Gives computed values the type that they have unless another is asked for. A later cast or
/// quantization starts from `values` again, so that a result is rounded only once. Such a tensor
/// is for the passes of a conversion, and is never handed to a program.
Tensor round_provisionally(const Tensor& values, DType dtype, Casting casting);
/// The values behind such a tensor. Any other is returned as it is.
Tensor unrounded(const Tensor& tensor);
/// Applies `move`, which only picks or reorders elements, so that a provisional rounding stays so.
Tensor rearrange(const Tensor& tensor, const std::function<Tensor(const Tensor&)>& move);

/// Returns a nested tensor with the same attributes, and `change(child)` in place of each child.
Tensor map_children(const Tensor& tensor, const std::function<Tensor(const Tensor&)>& change);

}  // namespace tenfold::transforms
