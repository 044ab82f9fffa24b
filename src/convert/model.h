/// From a model folder to one that its library loads.
#pragma once

#include <tenfold/convert.h>

#include <filesystem>
#include <optional>
#include <string>

#include "convert/adapters.h"
#include "convert/conversion.h"
#include "stores/store.h"

namespace tenfold {

/// Whether a model goes to a folder: unless the target's extension, or else the option `format`,
/// names a format of single files. Throws for an extension that nearly names one.
bool is_folder_target(const std::filesystem::path& target, const SaveOptions& options);

struct ModelSource {
  stores::StorePtr folder;
  /// For messages.
  std::string label;
  /// Tensors to take the place of the weights at the folder's top, with the edits applied.
  std::optional<Archive> weights{};
  /// For the folder's own weights; may be empty.
  WeightsHook hook{};
};

/// Weights that were just opened from a model's folder, after its hook. If that unties the head,
/// the config says so.
passes::lora::Model hooked(passes::lora::Model model, const WeightsHook& hook);

SavePlan convert_model(ModelSource source, const Adapters& adapters,
                       const std::filesystem::path& target, const ConvertOptions& options);

}  // namespace tenfold
