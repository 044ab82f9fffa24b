#pragma once

#include <tenfold/export.h>

#include <functional>
#include <string>
#include <string_view>

namespace tenfold {

/// Replaces every match of a regular expression in every name.
struct Rename {
  std::string pattern;
  /// Refers to groups as \1 or $1.
  std::string replacement;
  /// If it is set, it gives each new name, and the other two play no part.
  std::function<std::string(const std::string& name)> function{};
};

/// Takes "REGEX=TEXT", split at its last "=".
TENFOLD_API Rename parse_rename(std::string_view rule);

}  // namespace tenfold
