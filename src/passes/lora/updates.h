/// What one layer of an adapter adds to which weights.
#pragma once

#include <span>
#include <vector>

#include "passes/lora/adapter.h"
#include "passes/lora/targets.h"
#include "transforms/low_rank.h"

namespace tenfold::passes::lora {

struct Update {
  Target target;
  /// Its rows count from the start of the whole weight.
  transforms::LowRank product;
  /// For DoRA on a weight that is stored as inputs by outputs.
  std::optional<Tensor> column_lengths{};
};

/// Empty if the model has no such module. Throws if the layer does not fit the one that it has.
std::vector<Update> updates_of(const Layer& layer, const Adapter& adapter,
                               std::span<const Model> models, const Targets& targets);

}  // namespace tenfold::passes::lora
