/// `convert`, for the operations that are built on it.
#pragma once

#include <tenfold/convert.h>

#include <filesystem>
#include <functional>
#include <string>
#include <vector>

namespace tenfold {

/// Gives the weights to convert in place of those that were opened. `component` is empty, or for a
/// model with several sets of weights the folder of these, as in "unet/".
using WeightsHook = std::function<Archive(Archive weights, const std::string& component)>;

/// The hook may be empty. With one, there is one source.
SavePlan run_conversion(std::vector<Source> sources, const std::filesystem::path& target,
                        const ConvertOptions& options, const WeightsHook& hook);

}  // namespace tenfold
