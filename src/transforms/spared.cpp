#include "transforms/spared.h"

#include <algorithm>
#include <array>
#include <vector>

#include "core/dtype.h"
#include "core/fail.h"
#include "core/text.h"
#include "model/layout.h"
#include "model/payload.h"

namespace tenfold::transforms {
namespace {

/// How a quantized weight's name ends, and how its companions' names end in its place.
struct Naming {
  std::vector<std::string_view> weights;
  std::vector<std::string_view> companions;
};

const std::array<Naming, 4>& namings() {
  static const std::array<Naming, 4> all{{
      {{""},
       {"_scale", "_scale_inv", "_scale_2", ".absmax", ".quant_map", ".nested_absmax",
        ".nested_quant_map"}},
      {{"weight", "qweight", "weight_packed"},
       {"scale", "scales", "biases", "SCB", "weight_scale", "weight_global_scale",
        "weight_zero_point", "input_scale", "input_global_scale", "activation_scale",
        "scale_weight", "scale_input", "pre_quant_scale", "output_scale", "qscale_weight",
        "qscale_act"}},
      {{"_blocks"}, {"_scales"}},
      {{"_quantized"}, {"_scale"}},
  }};
  return all;
}

/// Whether the elements could be the codes of a quantized weight.
bool holds_codes(const Tensor& tensor) {
  const DType dtype = tensor.dtype();
  return is_dense(tensor) && is_numeric(dtype) && dtype != DType::bool_ &&
         bit_width(dtype) <= (is_floating(dtype) ? 8U : 32U);
}

bool is_step_count(const Archive::Entry& entry) {
  const std::string_view name = entry.name;
  if (!name.ends_with("step") && !name.ends_with("steps") && !name.ends_with("step_count"))
    return false;
  return entry.tensor.size() == 1;
}

void add_with_companions(const std::string& weight, const Archive& archive, Names& found) {
  for (const auto& [weights, companions] : namings()) {
    for (const std::string_view ending : weights) {
      if (!weight.ends_with(ending)) continue;
      const std::string stem = weight.substr(0, weight.size() - ending.size());
      for (const std::string_view companion : companions) {
        if (const std::string name = stem + std::string(companion); archive.contains(name))
          found.insert({weight, name});
      }
    }
  }
}

}  // namespace

Names quantized_with_scales(const Archive& archive) {
  // bitsandbytes may store its codes in any type, but always has a code book beside them.
  constexpr std::string_view code_book = ".quant_map";
  Names found;
  const auto& payload = archive.payload();
  for (const auto& [name, tensor] : archive) {
    if (payload && is_dense(tensor) && payload->quantized.contains(tensor.parts()[0].source))
      found.insert(name);
    if (holds_codes(tensor)) add_with_companions(name, archive, found);
    if (name.ends_with(code_book))
      add_with_companions(name.substr(0, name.size() - code_book.size()), archive, found);
    // ComfyUI reads the weights' type from this marker's.
    if (name.ends_with("scaled_fp8")) found.insert(name);
  }
  return found;
}

void remember_quantized(Archive& archive) {
  std::set<SourcePtr> sources;
  for (const std::string& name : quantized_with_scales(archive)) {
    if (const Tensor* tensor = archive.find(name); tensor != nullptr && is_dense(*tensor))
      sources.insert(tensor->parts()[0].source);
  }
  if (!sources.empty()) Payload::edit(archive).quantized = std::move(sources);
}

Names spared_from_cast(const Archive& archive, const Execution& execution) {
  Names names = quantized_with_scales(archive);
  if (!names.empty()) {
    warn(execution, fmt::format("these are quantized weights and their scales, so they are not "
                                "cast: {}; pass {} for their values",
                                quote_some(std::vector<std::string>(names.begin(), names.end())),
                                spell({"dequantize", "true"}, execution.wording)));
    for (const auto& [name, tensor] : archive) {
      if (name.ends_with(".k_scale") || name.ends_with(".v_scale") || name.ends_with(".q_scale") ||
          name.ends_with(".kv_scale"))
        names.insert(name);
    }
  }
  for (const Archive::Entry& entry : archive) {
    if (is_step_count(entry)) names.insert(entry.name);
  }
  return names;
}

bool may_be_spared(const Archive::Entry& entry) {
  const auto ends_name = [&](std::string_view ending) { return entry.name.ends_with(ending); };
  return holds_codes(entry.tensor) || is_step_count(entry) ||
         std::ranges::any_of(namings(), [&](const Naming& naming) {
           return std::ranges::any_of(naming.companions, ends_name);
         });
}

}  // namespace tenfold::transforms
