/// Reading the files that huggingface_hub has downloaded. Tenfold adds nothing to its cache.
#pragma once

#include <filesystem>
#include <optional>

#include "stores/http/client.h"
#include "stores/http/location.h"

namespace tenfold::http {

/// The file or folder in the cache that stands for the location when the Hub cannot be asked: with
/// HF_HUB_OFFLINE, or with a warning if the Hub does not answer. Throws if HF_HUB_OFFLINE is set
/// and the cache lacks it.
std::optional<std::filesystem::path> offline_copy(const Location& location);

/// The cache's copy of a file, if it is the file of the commit that the client reads.
std::optional<std::filesystem::path> cached_copy(Client& client, const Location& file);

}  // namespace tenfold::http
