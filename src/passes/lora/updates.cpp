#include "passes/lora/updates.h"

#include <algorithm>
#include <array>
#include <cmath>

#include "core/dtype.h"
#include "core/fail.h"
#include "core/text.h"
#include "transforms/strided.h"

namespace tenfold::passes::lora {
namespace {

/// With all axes after the first as one, which makes a convolution's kernel a matrix.
Tensor as_matrix(const Tensor& tensor) {
  return tensor.reshape({tensor.shape()[0], tensor.size() / tensor.shape()[0]});
}

Tensor transposed(const Tensor& matrix) {
  const Tensor values =
      matrix.astype(bit_width(matrix.dtype()) < 8 ? DType::float32 : matrix.dtype());
  transforms::Strided view =
      transforms::as_strided(values.parts()[0].source, values.shape(), item_size(values.dtype()));
  std::swap(view.shape[0], view.shape[1]);
  std::swap(view.strides[0], view.strides[1]);
  return {view.shape, Part{.dtype = values.dtype(), .source = transforms::gather(view)}};
}

/// `scale * (up @ down)`, or its transpose.
transforms::LowRank product_of(const Tensor& up, const Tensor& down, float scale,
                               bool is_transposed) {
  if (is_transposed) return {transposed(down), transposed(up), scale};
  return {up, down, scale};
}

Slice range(std::uint64_t first, std::uint64_t count, std::uint64_t step = 1) {
  return {static_cast<std::int64_t>(first), static_cast<std::int64_t>(first + count * step),
          static_cast<std::int64_t>(step)};
}

/// What a stacked parameter's parts are called where each expert is stored by itself. Mixtral has
/// names of its own.
struct ExpertParameter {
  std::string_view name;
  std::vector<std::array<std::string_view, 2>> parts;
};

/// In the order in which PEFT wraps them, so the last has the outermost layer.
const std::array<ExpertParameter, 2>& expert_parameters() {
  static const std::array<ExpertParameter, 2> all{
      {{"gate_up_proj", {{"gate_proj", "w1"}, {"up_proj", "w3"}}},
       {"down_proj", {{"down_proj", "w2"}}}}};
  return all;
}

class LayerFitter {
 public:
  LayerFitter(const Layer& layer, const Adapter& adapter, std::span<const Model> models,
              const Targets& targets)
      : layer_(layer),
        adapter_(adapter),
        models_(models),
        targets_(targets),
        up_(as_matrix(layer.up)),
        down_(as_matrix(layer.down)) {}

  std::vector<Update> fit() && {
    const auto uses_dora = adapter_.settings.uses_dora(layer_.module);
    if (uses_dora.value_or(layer_.lengths.has_value()) != layer_.lengths.has_value())
      reject(
          "its layer has {} magnitude vector, but the adapter's config says otherwise in use_dora",
          layer_.lengths ? "a" : "no");
    const auto weight = layer_.depth == 0 ? targets_.find(layer_.module + ".weight") : std::nullopt;
    if (weight) {
      fit_weight(*weight);
    } else if (const ExpertParameter* parameter = expert_parameter()) {
      fit_experts(*parameter);
    }
    return std::move(updates_);
  }

 private:
  const Shape& shape_of(const Target& target) const {
    return models_[target.model].weights.at(target.name).shape();
  }

  float scale(std::string_view parameter, std::uint64_t rank) const {
    const double own = layer_.alpha ? layer_.alpha->to_vector<double>(Casting::round)[0] /
                                          static_cast<double>(rank)
                                    : adapter_.settings.scale(layer_.module, parameter, rank);
    const auto result = static_cast<float>(own * adapter_.strength);
    if (!std::isfinite(result)) reject("its scale, from alpha and the strength, is {}", result);
    return result;
  }

  [[noreturn]] void refuse(const Target& target) const {
    fail(ErrorKind::invalid_argument,
         "it and its other half, of the shapes {} and {}, do not fit the model's {}, which is {}; "
         "was the adapter trained on another model?",
         to_string(layer_.down.shape()), to_string(layer_.up.shape()), quote(target.name),
         to_string(shape_of(target)));
  }

  /// GPT-2's Conv1D modules store inputs by outputs. PEFT saves one flag for all layers, and it is
  /// that of the last, so it is wrong for some if a linear head or encoder is adapted too.
  bool is_fan_in_fan_out(const Target& target) const {
    const std::string_view name = target.name;
    const auto is_named = [&](std::string_view ending) { return name.ends_with(ending); };
    if (is_named("lm_head.weight") || is_named("score.weight")) return false;
    const auto is_conv1d = [](const Archive::Entry& entry) {
      const Shape& shape = entry.tensor.shape();
      return entry.name.ends_with("c_attn.weight") && shape.size() == 2 && shape[1] == 3 * shape[0];
    };
    constexpr std::array conv1d{".c_attn.weight", ".q_attn.weight", ".c_proj.weight",
                                ".c_fc.weight"};
    return std::ranges::any_of(models_[target.model].weights, is_conv1d)
               ? std::ranges::any_of(conv1d, is_named)
               : adapter_.settings.is_fan_in_fan_out();
  }

  void fit_weight(const Target& target) {
    const Shape& shape = shape_of(target);
    if (shape.size() < 2 || shape[0] == 0 || shape[0] % target.parts != 0) refuse(target);
    const std::uint64_t rows = shape[0] / target.parts;
    const std::uint64_t columns = models_[target.model].weights.at(target.name).size() / shape[0];
    const std::uint64_t outputs = up_.shape()[0];
    const std::uint64_t inputs = down_.shape()[1];
    const bool is_transposed =
        layer_.is_embedding || (shape.size() == 2 && is_fan_in_fan_out(target));
    if (rows != (is_transposed ? inputs : outputs) || columns != (is_transposed ? outputs : inputs))
      refuse(target);
    for (const auto& vector : {layer_.lengths, layer_.bias}) {
      if (vector && vector->size() != outputs)
        reject("its layer has {} outputs, but a vector of {} for them", outputs, vector->size());
    }

    const float factor = scale("weight", down_.shape()[0]);
    Update& update = updates_.emplace_back(target, product_of(up_, down_, factor, is_transposed));
    update.product.first_row = target.part * rows;
    (is_transposed ? update.column_lengths : update.product.lengths) = layer_.lengths;
    if (!layer_.bias) return;
    const auto bias = targets_.find(layer_.module + ".bias");
    if (!bias || shape_of(*bias) != Shape{outputs})
      fail(ErrorKind::unsupported, "its layer has a bias, but the model's {} has none to add it to",
           quote(target.name));
    updates_.push_back({*bias,
                        {Tensor::from_vector(std::vector{1.0F}, {1, 1}),
                         layer_.bias->reshape({1, outputs}), factor}});
  }

  /// The keys do not name the parameter. They show only how deep its layer lies among the module's.
  const ExpertParameter* expert_parameter() const {
    std::vector<const ExpertParameter*> targeted;
    for (const ExpertParameter& each : expert_parameters()) {
      if (adapter_.settings.targets(layer_.module, each.name)) targeted.push_back(&each);
    }
    return layer_.depth < targeted.size() ? targeted[targeted.size() - 1 - layer_.depth] : nullptr;
  }

  std::optional<Target> find_expert(std::uint64_t expert,
                                    std::span<const std::string_view> names) const {
    for (const std::string_view name : names) {
      if (auto target = targets_.find(fmt::format("{}.{}.{}.weight", layer_.module, expert, name)))
        return target;
    }
    return std::nullopt;
  }

  /// Expert `e` of `E` has every E-th column of B from the e-th, and the e-th block of A's rows.
  void fit_experts(const ExpertParameter& parameter) {
    const auto stacked = targets_.find(fmt::format("{}.{}", layer_.module, parameter.name));
    const auto first = stacked ? stacked : find_expert(0, parameter.parts[0]);
    if (!first) return;
    const Shape& shape = shape_of(*first);
    if (shape.size() != (stacked ? 3 : 2) || layer_.lengths || layer_.bias) refuse(*first);
    std::uint64_t experts = stacked ? shape[0] : 1;
    while (!stacked && find_expert(experts, parameter.parts[0])) ++experts;
    if (experts == 0 || down_.shape()[0] % experts != 0) refuse(*first);
    const std::uint64_t rank = down_.shape()[0] / experts;
    const std::uint64_t height = stacked ? shape[1] : shape[0];
    const bool is_transposed = are_experts_transposed(
        *first, stacked ? height : height * parameter.parts.size(), shape.back());

    const float factor = scale(parameter.name, rank);
    for (std::uint64_t e = 0; e < experts; ++e) {
      transforms::LowRank product =
          product_of(up_.slice({Slice{}, range(e, rank, experts)}),
                     down_.slice({range(e * rank, rank)}), factor, is_transposed);
      if (stacked) {
        product.first_row = e * height;
        updates_.push_back({*stacked, product});
        continue;
      }
      for (std::size_t part = 0; part < parameter.parts.size(); ++part) {
        const auto target = find_expert(e, parameter.parts[part]);
        if (!target || shape_of(*target) != shape) refuse(target.value_or(*first));
        updates_.push_back(
            {*target, {product.left.slice({range(part * height, height)}), product.right, factor}});
      }
    }
  }

  /// Only where an expert's matrix is square do the shapes not tell.
  bool are_experts_transposed(const Target& target, std::uint64_t rows,
                              std::uint64_t columns) const {
    const Shape delta{up_.shape()[0], down_.shape()[1]};
    if (delta != Shape{rows, columns} && delta != Shape{columns, rows}) refuse(target);
    if (rows != columns) return delta[0] != rows;
    const Model& model = models_[target.model];
    const bool is_gpt_oss = model.config.text("model_type") == "gpt_oss" ||
                            model.weights.contains(target.name + "_bias");
    return is_gpt_oss || adapter_.settings.has_old_experts();
  }

  const Layer& layer_;
  const Adapter& adapter_;
  std::span<const Model> models_;
  const Targets& targets_;
  Tensor up_;
  Tensor down_;
  std::vector<Update> updates_;
};

}  // namespace

std::vector<Update> updates_of(const Layer& layer, const Adapter& adapter,
                               std::span<const Model> models, const Targets& targets) {
  return in_tensor(layer.keys[0],
                   [&] { return LayerFitter(layer, adapter, models, targets).fit(); });
}

}  // namespace tenfold::passes::lora
