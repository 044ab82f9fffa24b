/// DeepSpeed's ZeRO checkpoints, stages 1 to 3, as the weights that its zero_to_fp32 gives.
#pragma once

#include "formats/format.h"

namespace tenfold::formats::deepspeed {

/// The folder is a step's, or a run's whose file `latest` names the step.
bool detect_folder(const stores::Store& folder);
Archive read_folder(const ReadContext& context);

}  // namespace tenfold::formats::deepspeed
