#pragma once

#include <tenfold/export.h>

#include <string_view>

namespace tenfold {

/// The library's version, as "major.minor.patch".
TENFOLD_API std::string_view version();

}  // namespace tenfold
