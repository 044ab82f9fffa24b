#pragma once

#include <filesystem>
#include <string>
#include <string_view>

#include "stores/http/location.h"

namespace tenfold::http {

/// Takes "[datasets/]org/repo[@revision]" off the front. The token is found as huggingface_hub
/// does.
Service hub_service(std::string_view& rest);

/// Whether the text is a commit's full hash.
bool is_commit(std::string_view text);
/// The same repository's service, for one commit.
Service at_commit(Service service, const std::string& commit);

/// Whether HF_HUB_OFFLINE is set.
bool is_hub_offline();
/// The repository's folder in the Hub's cache. It may not exist.
std::filesystem::path cache_folder(const Service& service);

}  // namespace tenfold::http
