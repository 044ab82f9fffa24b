#pragma once

#include <map>
#include <string>

#include "stores/store.h"

namespace tenfold::stores {

/// The files of `base`, except that each name in `homes` is the file of that name in another
/// store. A name whose store is null is hidden.
StorePtr overlay(StorePtr base, std::map<std::string, StorePtr> homes);

/// A store with one file.
StorePtr one_file(std::string name, SourcePtr file);

}  // namespace tenfold::stores
