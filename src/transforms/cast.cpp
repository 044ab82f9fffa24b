#include "transforms/cast.h"

#include <algorithm>
#include <array>

#include "core/checked.h"
#include "core/dtype.h"
#include "io/memory.h"
#include "io/source.h"
#include "kernels/cast.h"
#include "model/layout.h"
#include "transforms/elements.h"

namespace tenfold {
namespace {

/// Over unpacked elements.
class CastSource final : public io::Transform {
 public:
  CastSource(const SourcePtr& inner, DType from, DType to, Casting casting)
      : Transform(
            inner,
            fmt::format("cast {} {} {}", to_string(from), to_string(to), static_cast<int>(casting)),
            checked_mul(inner->size() / item_size(from), item_size(to)), item_size(to)),
        from_(from),
        to_(to),
        casting_(casting) {}

 private:
  void compute(std::uint64_t offset, std::span<std::byte> out) const override {
    const std::uint64_t in_size = item_size(from_);
    const std::uint64_t out_size = item_size(to_);
    const std::uint64_t first = offset / out_size;
    const std::uint64_t total = out.size() / out_size;
    const std::uint64_t step = std::min(total, tile_size() / in_size);
    const auto memory = io::in_memory(*inner());
    const io::Block scratch = memory ? io::Block{} : io::allocate(step * in_size);
    for (std::uint64_t done = 0; done < total; done += step) {
      const std::uint64_t count = std::min(step, total - done);
      const std::uint64_t at = (first + done) * in_size;
      if (!memory) inner()->read(at, scratch.bytes().first(count * in_size));
      const auto in = memory ? memory->bytes().subspan(at, count * in_size)
                             : scratch.bytes().first(count * in_size);
      if (const auto fault = kernels::cast(
              from_, in, to_, out.subspan(done * out_size, count * out_size), casting_)) {
        refuse(first + done + fault->index, in.data() + fault->index * in_size, fault->reason);
      }
    }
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
    const char* hint = passes(Casting::round)      ? "; pass --cast round to round it"
                       : passes(Casting::saturate) ? "; pass --cast saturate to clamp it"
                                                   : "";
    throw CastError(
        fmt::format("element {} ({}) {} {}{}", index, kernels::format_element(from_, element),
                    fault, to_string(to_), hint),
        index, reason);
  }

  DType from_;
  DType to_;
  Casting casting_;
};

}  // namespace

Tensor Tensor::astype(DType dtype, Casting casting) const {
  if (is_nested(*this))
    return transforms::map_children(
        *this, [&](const Tensor& child) { return child.astype(dtype, casting); });
  if (is_sparse(*this) && is_numeric(this->dtype())) {
    std::vector<Part> cast(parts().begin(), parts().end());
    *std::ranges::find(cast, "values", &Part::name) = {
        "values", dtype, part_values("values").astype(dtype, casting).parts()[0].source};
    return {shape(), layout(), std::move(cast), attributes()};
  }
  const Part& part = dense_part(*this, "cast");
  if (dtype == part.dtype) return *this;
  if (!is_numeric(part.dtype) || !is_numeric(dtype)) {
    fail(ErrorKind::unsupported, "cannot cast {} to {}", describe_type(part), to_string(dtype));
  }
  const auto cast = std::make_shared<CastSource>(
      transforms::unpack(part.source, part.dtype, size()), part.dtype, dtype, casting);
  return {shape(), Part{.dtype = dtype, .source = transforms::pack(cast, dtype)}, attributes()};
}

Tensor transforms::cast_floating(const Tensor& tensor, std::optional<DType> dtype,
                                 Casting casting) {
  if (!dtype) return tensor;
  if (!is_numeric(*dtype))
    fail(ErrorKind::invalid_argument, "cannot cast to {}", to_string(*dtype));
  if (is_nested(tensor))
    return map_children(tensor,
                        [&](const Tensor& child) { return cast_floating(child, dtype, casting); });
  return !is_quantized(tensor) && is_floating(tensor.dtype()) ? tensor.astype(*dtype, casting)
                                                              : tensor;
}

Tensor transforms::map_children(const Tensor& tensor,
                                const std::function<Tensor(const Tensor&)>& change) {
  std::vector<Tensor> children;
  for (const Tensor& child : tensor.children()) children.push_back(change(child));
  return Tensor::nested(std::move(children), tensor.attributes());
}

}  // namespace tenfold
