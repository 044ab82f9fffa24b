#pragma once

#include <filesystem>

namespace tenfold::ops {

/// The file that stands for the model in a folder: one with a conventional name, or else the only
/// index, or else the only tensor file. Throws if there is none, or a choice.
std::filesystem::path model_in_folder(const std::filesystem::path& folder);

}  // namespace tenfold::ops
