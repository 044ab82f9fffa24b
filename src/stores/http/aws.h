#pragma once

#include <string>

#include "stores/http/location.h"

namespace tenfold::http {

/// How to reach a bucket, by the environment and then the profile in ~/.aws, as boto3 has it.
Service bucket_service(const std::string& bucket);

/// The same bucket's service, for another region.
Service in_region(Service service, const std::string& region);

}  // namespace tenfold::http
