/// Files and folders on a server, as sources.
#pragma once

#include <tenfold/byte_source.h>

#include "io/resolver.h"
#include "stores/http/location.h"

namespace tenfold::http {

SourcePtr open_file(const Location& location);
io::Resolver open_folder(const Location& location);

}  // namespace tenfold::http
