/// Files and folders on a server, as sources.
#pragma once

#include <tenfold/byte_source.h>

#include "stores/http/location.h"
#include "stores/store.h"

namespace tenfold::http {

/// Opens a remote file, fetching its first bytes to learn its size. Throws `file_not_found` if the
/// server answers that there is none.
stores::StoredFile open_file(const Location& location);
/// Returns a remote folder as a store, without contacting the server yet.
stores::StorePtr open_folder(const Location& location);

}  // namespace tenfold::http
