#pragma once

#include <string>
#include <vector>

#include "stores/http/client.h"
#include "stores/http/location.h"

namespace tenfold::http {

/// The files in a folder, and with `recursive` those below it too. The web has no way to ask.
std::vector<std::string> list_files(Client& client, const Location& folder, bool recursive);

}  // namespace tenfold::http
