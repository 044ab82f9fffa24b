/// Files and folders on a server, as sources.
#pragma once

#include <tenfold/byte_source.h>

#include "stores/http/location.h"
#include "stores/store.h"

namespace tenfold::http {

/// Asks the server for the file's first bytes, and so finds out its size.
stores::StoredFile open_file(const Location& location);
/// Asks the server nothing yet.
stores::StorePtr open_folder(const Location& location);

}  // namespace tenfold::http
