#pragma once

#include <filesystem>
#include <memory>

#include "stores/writable.h"

namespace tenfold::http {

/// Returns the folder that holds `file`, an s3 URL, as a store to save in. Throws for any other
/// kind of URL.
std::shared_ptr<const stores::WritableStore> bucket_of(const std::filesystem::path& file);

}  // namespace tenfold::http
