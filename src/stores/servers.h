/// What `locate.h` does for a URL. A build takes these from http/servers.cpp, or from
/// absent/servers.cpp if it leaves remote access out.
#pragma once

#include <filesystem>
#include <memory>
#include <string>

#include "stores/locate.h"

namespace tenfold::stores {

/// Whether the text starts with a scheme and "://".
bool is_url(const std::filesystem::path& path);

Place locate_url(const std::filesystem::path& url, Looks looks);
bool url_names_folder(const std::filesystem::path& url);
std::shared_ptr<const WritableStore> store_for_url(const std::filesystem::path& url);
/// Without a password or a query.
std::string display_url(const std::filesystem::path& url);

}  // namespace tenfold::stores
