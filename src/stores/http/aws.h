#pragma once

#include <string>

#include "stores/http/location.h"

namespace tenfold::http {

/// How to reach a bucket, by the environment and then the profile in ~/.aws, as boto3 has it.
Service bucket_service(const std::string& bucket);

}  // namespace tenfold::http
