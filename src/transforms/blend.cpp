#include "transforms/blend.h"

#include <algorithm>
#include <array>
#include <bit>
#include <cmath>
#include <cstring>
#include <functional>
#include <mutex>
#include <numeric>

#include "core/checked.h"
#include "core/dtype.h"
#include "core/fork.h"
#include "io/job.h"
#include "io/memory.h"
#include "io/read.h"
#include "io/transform.h"
#include "kernels/dot.h"
#include "kernels/float_environment.h"
#include "kernels/simd.h"

namespace tenfold::transforms {
namespace {

using SumKind = kernels::simd::Sum::Kind;

struct Formula {
  SumKind kind;
  std::vector<double> weights;

  double total_weight() const { return std::accumulate(weights.begin(), weights.end(), 0.0); }
};

/// What `kernels::simd::weighted_sum` does, for float64.
void sum_doubles(const Formula& formula, std::span<const kernels::simd::Addend> addends,
                 double* out, std::size_t count) {
  const bool is_relative = formula.kind == SumKind::relative_to_first;
  const double total_weight = formula.total_weight();
  for (std::size_t at = 0; at < count; ++at) {
    const double first = reinterpret_cast<const double*>(addends[0].values)[at];
    double total = 0;
    bool are_equal = true;
    for (std::size_t i = 0; i < addends.size(); ++i) {
      const double value = reinterpret_cast<const double*>(addends[i].values)[at];
      are_equal = are_equal && value == first;
      total += formula.weights[i] * (is_relative ? value - first : value);
    }
    if (formula.kind != SumKind::plain)
      total = are_equal ? first : is_relative ? first + total : total / total_weight;
    out[at] = total;
  }
}

class WeightedSum final : public io::Transform {
 public:
  /// The inputs are all float64, or each float32 or bfloat16. `find_formula` is called at the first
  /// read.
  WeightedSum(const std::vector<SourcePtr>& inputs, std::vector<DType> types,
              io::Operation operation, DType result, std::uint64_t count,
              std::function<Formula()> find_formula)
      : Transform(inputs, std::move(operation), count * item_size(result), item_size(result)),
        types_(std::move(types)),
        item_size_(item_size(result)),
        find_formula_(std::move(find_formula)) {}

 private:
  const Formula& formula() const {
    const std::scoped_lock lock(mutex_);
    if (!formula_) formula_ = find_formula_();
    return *formula_;
  }

  void compute(std::uint64_t offset, std::span<std::byte> out) const override {
    const kernels::DefaultFloatEnvironment environment;
    const Formula& rule = formula();
    const std::uint64_t total = out.size() / item_size_;
    const std::uint64_t tile =
        std::clamp<std::uint64_t>(access().granularity, 128 << 10,
                                  std::max<std::uint64_t>(128 << 10, (16 << 20) / types_.size()));
    const std::uint64_t step = std::min(total, tile / item_size_);
    // A tile for each input, and one for a result that `out` is not aligned for.
    const io::Block scratch = io::allocate((types_.size() + 1) * step * item_size_);
    const auto tile_of = [&](std::size_t i) {
      return scratch.bytes().subspan(i * step * item_size_);
    };
    std::vector<kernels::simd::Addend> addends;
    for (std::size_t i = 0; i < types_.size(); ++i)
      addends.push_back(
          {tile_of(i).data(), types_[i] == DType::bfloat16, static_cast<float>(rule.weights[i])});
    const bool copies = !io::is_aligned(out.data(), item_size_);
    for (std::uint64_t done = 0; done < total; done += step) {
      const std::uint64_t count = std::min(step, total - done);
      for (std::size_t i = 0; i < types_.size(); ++i) {
        const std::uint64_t width = item_size(types_[i]);
        inputs()[i]->read((offset / item_size_ + done) * width, tile_of(i).first(count * width));
      }
      std::byte* room = copies ? tile_of(types_.size()).data() : &out[done * item_size_];
      if (item_size_ == sizeof(double)) {
        sum_doubles(rule, addends, reinterpret_cast<double*>(room), count);
      } else {
        kernels::simd::weighted_sum({rule.kind, addends, static_cast<float>(rule.total_weight())},
                                    reinterpret_cast<float*>(room), count);
      }
      if (copies) std::memcpy(&out[done * item_size_], room, count * item_size_);
    }
  }

  std::vector<DType> types_;
  std::uint64_t item_size_;
  std::function<Formula()> find_formula_;
  mutable ForkSafeMutex mutex_;
  mutable std::optional<Formula> formula_;
};

/// The method's name and its numbers stand for the formula in the result's identity.
Tensor sum_of(const std::vector<Tensor>& tensors, std::string_view method,
              std::span<const double> numbers, std::function<Formula()> find_formula) {
  const bool is_wide = std::ranges::count(tensors, DType::float64, &Tensor::dtype) != 0;
  const DType result = is_wide ? DType::float64 : DType::float32;
  std::vector<SourcePtr> inputs;
  std::vector<DType> types;
  for (const Tensor& tensor : tensors) {
    types.push_back(!is_wide && tensor.dtype() == DType::bfloat16 ? DType::bfloat16 : result);
    inputs.push_back(tensor.astype(types.back()).parts()[0].source);
  }
  std::vector<std::uint64_t> parameters;
  for (const double number : numbers) parameters.push_back(std::bit_cast<std::uint64_t>(number));
  const auto sum = std::make_shared<WeightedSum>(inputs, std::move(types),
                                                 io::Operation(method).with(parameters), result,
                                                 tensors[0].size(), std::move(find_formula));
  return {tensors[0].shape(), Part{.dtype = result, .source = sum}};
}

/// The cosine of the angle between two sources of float32. The sums of chunks are added in order,
/// so the number of threads does not change it.
double cosine_between(const ByteSource& a, const ByteSource& b, unsigned threads) {
  const std::uint64_t step = std::max(io::chunk_size(a), io::chunk_size(b));
  std::vector<std::array<double, 3>> sums(ceil_div(a.size(), io::base_chunk_size));
  const Execution execution{.threads =
                                a.access().sequential || b.access().sequential ? 1 : threads};
  io::Job(execution, a.size()).for_each(ceil_div(a.size(), step), [&](std::size_t task) {
    const std::uint64_t size = std::min(step, a.size() - task * step);
    const io::Block block = io::allocate(2 * size);
    a.read(task * step, block.bytes().first(size));
    b.read(task * step, block.bytes().subspan(size));
    for (std::uint64_t at = 0; at < size; at += io::base_chunk_size) {
      const auto chunk = [&](std::uint64_t start) {
        return std::span(reinterpret_cast<const float*>(block.data.get() + start + at),
                         std::min(io::base_chunk_size, size - at) / sizeof(float));
      };
      const auto x = chunk(0);
      const auto y = chunk(size);
      sums[(task * step + at) / io::base_chunk_size] = {kernels::dot(x, y), kernels::dot(x, x),
                                                        kernels::dot(y, y)};
    }
  });
  io::Job::poll();
  std::array<double, 3> total{};
  for (const auto& each : sums) std::ranges::transform(total, each, total.begin(), std::plus());
  // As in mergekit, a vector of about no length is not normalized.
  const auto length = [](double square) { return square > 1e-16 ? std::sqrt(square) : 1; };
  return total[0] / length(total[1]) / length(total[2]);
}

}  // namespace

Tensor weighted_mean(const std::vector<Tensor>& tensors, std::span<const double> weights) {
  return sum_of(
      tensors, "mean", weights,
      [formula = Formula{SumKind::mean, {weights.begin(), weights.end()}}] { return formula; });
}

Tensor add_differences(const Tensor& base, std::vector<Tensor> tensors,
                       std::span<const double> weights) {
  tensors.insert(tensors.begin(), base);
  Formula formula{SumKind::relative_to_first, {0}};
  formula.weights.insert(formula.weights.end(), weights.begin(), weights.end());
  return sum_of(tensors, "add differences", weights, [formula] { return formula; });
}

Tensor slerp(const Tensor& a, const Tensor& b, double t, unsigned threads) {
  return sum_of({a, b}, "slerp", std::span(&t, 1), [=]() -> Formula {
    const double cosine =
        cosine_between(*a.astype(DType::float32, Casting::saturate).parts()[0].source,
                       *b.astype(DType::float32, Casting::saturate).parts()[0].source, threads);
    constexpr double nearly_parallel = 0.9995;
    if (std::isnan(cosine) || std::abs(cosine) > nearly_parallel)
      return {SumKind::mean, {1 - t, t}};
    const double angle = std::acos(cosine);
    return {SumKind::plain,
            {std::sin((1 - t) * angle) / std::sin(angle), std::sin(t * angle) / std::sin(angle)}};
  });
}

}  // namespace tenfold::transforms
