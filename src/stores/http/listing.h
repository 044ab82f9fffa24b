#pragma once

#include <string>
#include <vector>

#include "stores/http/client.h"
#include "stores/http/location.h"

namespace tenfold::http {

/// Returns the sorted paths of the files in `folder`, relative to it, and with `recursive` those
/// below it too. A plain web server cannot be listed, and gives none.
std::vector<std::string> list_files(Client& client, const Location& folder, bool recursive);

}  // namespace tenfold::http
