#pragma once

#include <filesystem>
#include <optional>
#include <string_view>

#include "stores/http/location.h"

namespace tenfold::http {

/// Takes "[datasets/]org/repo[@revision]" off the front. The token is found as huggingface_hub
/// does.
Service hub_service(std::string_view& rest);

/// If HF_HUB_OFFLINE is set, the file or folder in the Hub's cache that stands for the location.
/// Throws if it is not there.
std::optional<std::filesystem::path> offline_copy(const Location& location);

}  // namespace tenfold::http
