/// Finding the files of a step, and refusing the kinds of parallelism that are not read.
#pragma once

#include <optional>
#include <string>
#include <vector>

#include "formats/format.h"

namespace tenfold::formats::deepspeed {

/// The prefix of the step's files: empty for a step's folder, or the folder that a run's `latest`
/// names. Nothing if it is neither.
std::optional<std::string> find_step(const stores::Store& folder);

struct StepFiles {
  /// With the names and shapes. Stage 3 has one for each rank, but only the first is read unless
  /// there are frozen parameters.
  std::vector<Archive> models;
  /// One for each rank, with its part of the float32 weights.
  std::vector<Archive> optimizers;
  std::vector<std::string> optimizer_names;
  /// 0 for DeepSpeed's own optimizer for bfloat16, which shards as stage 1 does and gives no stage.
  std::uint64_t stage;
};

/// Throws if a rank's file is missing, or if the run was tensor, pipeline or expert parallel.
StepFiles read_step(const ReadContext& context, const stores::Store& step);

}  // namespace tenfold::formats::deepspeed
