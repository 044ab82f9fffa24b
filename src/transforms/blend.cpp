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
#include "transforms/cast.h"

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

class WeightedSum final : public io::Transform, public RoundsToBfloat16 {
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

  std::uint64_t read_rounded(std::uint64_t first, std::span<std::byte> out) const override {
    if (std::ranges::count(types_, DType::bfloat16) != std::ssize(types_)) return 0;
    const kernels::DefaultFloatEnvironment environment;
    const std::uint64_t total = out.size() / 2;
    const Tiles tiles(*this, total, 2);
    std::uint64_t done = 0;
    for (bool is_whole = true; done < total && is_whole;) {
      const std::uint64_t count = std::min(tiles.step, total - done);
      const std::uint64_t rounded = kernels::simd::weighted_sum_as_bfloat16(
          tiles.read(first + done, count), &out[2 * done], count);
      is_whole = rounded == count;
      done += rounded;
    }
    return done;
  }

 private:
  /// Room for `step` elements of each input, of up to `width` bytes each.
  struct Tiles {
    Tiles(const WeightedSum& sum, std::uint64_t total, std::uint64_t width)
        : owner(sum), rule(sum.formula()) {
      constexpr std::uint64_t least = 128 << 10;
      const std::size_t count = sum.types_.size();
      const std::uint64_t size = std::clamp(sum.access().granularity, least,
                                            std::max<std::uint64_t>(least, (16 << 20) / count));
      step = std::min(total, size / 128 * 128 / width);
      room = align_up(step * width, 64);
      scratch = io::allocate(count * room);
      for (std::size_t i = 0; i < count; ++i)
        addends.push_back({scratch.data.get() + i * room, sum.types_[i] == DType::bfloat16,
                           static_cast<float>(rule.weights[i])});
    }

    kernels::simd::Sum read(std::uint64_t first, std::uint64_t count) const {
      for (std::size_t i = 0; i < addends.size(); ++i) {
        const std::uint64_t width = item_size(owner.types_[i]);
        owner.inputs()[i]->read(first * width, scratch.bytes().subspan(i * room, count * width));
      }
      return {rule.kind, addends, static_cast<float>(rule.total_weight())};
    }

    const WeightedSum& owner;
    const Formula& rule;
    std::uint64_t step = 0;
    std::uint64_t room = 0;
    io::Block scratch;
    std::vector<kernels::simd::Addend> addends;
  };

  const Formula& formula() const {
    const std::scoped_lock lock(mutex_);
    if (!formula_) formula_ = find_formula_();
    return *formula_;
  }

  void compute(std::uint64_t offset, std::span<std::byte> out) const override {
    const kernels::DefaultFloatEnvironment environment;
    const std::uint64_t total = out.size() / item_size_;
    const Tiles tiles(*this, total, item_size_);
    const bool copies = !io::is_aligned(out.data(), item_size_);
    const io::Block aligned = io::allocate(copies ? tiles.room : 0);
    for (std::uint64_t done = 0; done < total; done += tiles.step) {
      const std::uint64_t count = std::min(tiles.step, total - done);
      const kernels::simd::Sum sum = tiles.read(offset / item_size_ + done, count);
      std::byte* room = copies ? aligned.data.get() : &out[done * item_size_];
      if (item_size_ == sizeof(double)) {
        sum_doubles(tiles.rule, sum.addends, reinterpret_cast<double*>(room), count);
      } else {
        kernels::simd::weighted_sum(sum, reinterpret_cast<float*>(room), count);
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
