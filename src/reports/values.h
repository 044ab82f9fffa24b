#pragma once

#include <tenfold/archive.h>

#include <optional>
#include <string>

namespace tenfold::reports {

/// The whole value of a metadata key, or of a path in the checkpoint's tree, safe for a terminal.
/// Nothing if there is neither.
std::optional<std::string> show_value(const Archive& archive, const std::string& name);

}  // namespace tenfold::reports
