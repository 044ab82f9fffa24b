#pragma once

#include <string>
#include <vector>

#include "stores/http/connection.h"
#include "stores/http/location.h"

namespace tenfold::http {

/// Signs a request to S3 with AWS's Signature Version 4. `headers` are the whole lines that will be
/// sent; it covers them, and adds its own.
void sign(const Service& service, const Request& request, std::vector<std::string>& headers);

}  // namespace tenfold::http
