/// The members of a zip or a tar as a store. A member that is a link opens as the one that it leads
/// to.
#pragma once

#include <cstdint>

#include "codecs/zip_reader.h"
#include "stores/store.h"

namespace tenfold::stores {

StorePtr zip_members(const codecs::zip::Reader& zip);
/// Throws if the tar is damaged, or its headers have more than `max_header_bytes`.
StorePtr tar_members(const SourcePtr& tar, std::uint64_t max_header_bytes);

/// The same for a zip or a tar that was made of a folder. If all its members are in one folder, as
/// most tools put them, the store is that folder.
StorePtr zipped_folder(const codecs::zip::Reader& zip);
StorePtr tarred_folder(const SourcePtr& tar, std::uint64_t max_header_bytes);

}  // namespace tenfold::stores
