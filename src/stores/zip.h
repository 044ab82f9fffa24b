#pragma once

#include "codecs/zip_reader.h"
#include "stores/store.h"

namespace tenfold::stores {

/// A zip's members as a store. A member that is a symbolic link opens as the one that it leads to.
StorePtr zip_members(const codecs::zip::Reader& zip);

/// The same for a zip that was made of a folder. If all its members are in one folder, as most
/// tools put them, the store is that folder.
StorePtr zipped_folder(const codecs::zip::Reader& zip);

}  // namespace tenfold::stores
