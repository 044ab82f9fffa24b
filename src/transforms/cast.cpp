#include "transforms/cast.h"

#include <algorithm>
#include <array>

#include "core/dtype.h"
#include "core/fail.h"
#include "io/transform.h"
#include "kernels/cast.h"
#include "model/layout.h"
#include "transforms/elements.h"

namespace tenfold {
namespace {

/// Casts elements as they are read. On both sides, an element under eight bits takes a whole byte.
class CastSource final : public io::BlockMap {
 public:
  CastSource(const SourcePtr& inner, DType from, DType to, Casting casting, const char* option,
             bool is_provisional)
      : BlockMap(inner, io::Operation("cast", from, to, casting, is_provisional),
                 {item_size(from), item_size(to)}),
        from_(from),
        to_(to),
        casting_(casting),
        option_(option),
        is_provisional_(is_provisional) {}

  /// Null unless the tensor is one that `round_provisionally` made.
  static const CastSource* provisional_of(const Tensor& tensor) {
    const auto* source = is_dense(tensor)
                             ? dynamic_cast<const CastSource*>(tensor.parts()[0].source.get())
                             : nullptr;
    return source != nullptr && source->is_provisional_ && source->to_ == tensor.dtype() ? source
                                                                                         : nullptr;
  }

  DType from() const { return from_; }
  Casting casting() const { return casting_; }

 private:
  std::uint64_t take_shortcut(std::uint64_t first, std::span<std::byte> out) const override {
    if (from_ != DType::float32 || to_ != DType::bfloat16 || casting_ == Casting::exact) return 0;
    const auto* source = dynamic_cast<const transforms::RoundsToBfloat16*>(inner().get());
    return source != nullptr ? source->read_rounded(first, out) : 0;
  }

  void map(std::uint64_t first, std::span<const std::byte> in,
           std::span<std::byte> out) const override {
    if (const auto fault = kernels::cast(from_, in, to_, out, casting_))
      refuse(first + fault->index, in.data() + fault->index * item_size(from_), fault->reason);
  }

  [[noreturn]] void refuse(std::uint64_t index, const std::byte* element, CastReason reason) const {
    const auto passes = [&](Casting casting) {
      std::array<std::byte, 16> out{};
      return !kernels::cast(from_, {element, item_size(from_)}, to_,
                            std::span(out).first(item_size(to_)), casting);
    };
    const char* fault = reason == CastReason::out_of_range   ? "is out of range for"
                        : reason == CastReason::non_integral ? "is not an integer, so it is not in"
                                                             : "has no exact value in";
    CastError error(fmt::format("element {} ({}) {} {}", index,
                                kernels::format_element(from_, element), fault, to_string(to_)),
                    index, reason);
    if (passes(Casting::round)) {
      error.suggest("; pass {} to round it", {{option_, "round"}});
    } else if (passes(Casting::saturate)) {
      error.suggest("; pass {} to clamp it", {{option_, "saturate"}});
    }
    throw CastError(error);
  }

  DType from_;
  DType to_;
  Casting casting_;
  const char* option_;
  bool is_provisional_;
};

/// `option` is what the caller knows `casting` as, for the remedy in an error.
Tensor cast(const Tensor& tensor, DType dtype, Casting casting, const char* option,
            bool is_provisional = false) {
  if (is_nested(tensor))
    return transforms::map_children(
        tensor, [&](const Tensor& child) { return cast(child, dtype, casting, option); });
  if (is_sparse(tensor) && is_numeric(tensor.dtype())) {
    const std::string_view name = layout_of(tensor).elements;
    std::vector<Part> parts(tensor.parts().begin(), tensor.parts().end());
    Part& values = *std::ranges::find(parts, name, &Part::name);
    values.dtype = dtype;
    values.source = cast(tensor.part_values(name), dtype, casting, option).parts()[0].source;
    return {tensor.shape(), tensor.layout(), std::move(parts), tensor.attributes()};
  }
  const Part& part = dense_part(tensor, "cast");
  if (dtype == part.dtype) return tensor;
  if (CastSource::provisional_of(tensor) != nullptr)
    return cast(transforms::unrounded(tensor), dtype,
                casting == Casting::exact ? Casting::round : casting, option, is_provisional);
  if (!is_numeric(part.dtype) || !is_numeric(dtype)) {
    fail(ErrorKind::unsupported, "cannot cast {} to {}", describe_type(part), to_string(dtype));
  }
  const auto values =
      std::make_shared<CastSource>(transforms::unpack(part.source, part.dtype, tensor.size()),
                                   part.dtype, dtype, casting, option, is_provisional);
  return {tensor.shape(), Part{.dtype = dtype, .source = transforms::pack(values, dtype)},
          tensor.attributes()};
}

}  // namespace

Tensor Tensor::astype(DType dtype, Casting casting) const {
  return cast(*this, dtype, casting, "casting");
}

Tensor transforms::cast_floating(const Tensor& tensor, std::optional<DType> dtype,
                                 Casting casting) {
  if (!dtype) return tensor;
  if (!is_numeric(*dtype))
    fail(ErrorKind::invalid_argument, "cannot cast to {}", to_string(*dtype));
  if (is_nested(tensor))
    return map_children(tensor,
                        [&](const Tensor& child) { return cast_floating(child, dtype, casting); });
  return !is_quantized(tensor) && is_floating(tensor.dtype())
             ? cast(tensor, *dtype, casting, "cast")
             : tensor;
}

Tensor transforms::round_provisionally(const Tensor& values, DType dtype, Casting casting) {
  return cast(values, dtype, casting == Casting::exact ? Casting::round : casting, "cast", true);
}

Tensor transforms::unrounded(const Tensor& tensor) {
  const CastSource* rounding = CastSource::provisional_of(tensor);
  if (rounding == nullptr) return tensor;
  return {tensor.shape(), Part{.dtype = rounding->from(), .source = rounding->inner()},
          tensor.attributes()};
}

Tensor transforms::rearrange(const Tensor& tensor,
                             const std::function<Tensor(const Tensor&)>& move) {
  const CastSource* rounding = CastSource::provisional_of(tensor);
  if (rounding == nullptr) return move(tensor);
  return round_provisionally(move(unrounded(tensor)), tensor.dtype(), rounding->casting());
}

Tensor transforms::map_children(const Tensor& tensor,
                                const std::function<Tensor(const Tensor&)>& change) {
  std::vector<Tensor> children;
  for (const Tensor& child : tensor.children()) children.push_back(change(child));
  return Tensor::nested(std::move(children), tensor.attributes());
}

}  // namespace tenfold
