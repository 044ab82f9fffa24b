#pragma once

#include <functional>
#include <string>

namespace tenfold {

/// An option that would avoid an error or a warning.
struct Remedy {
  /// Its name in C++, such as "max_shard_size".
  std::string option;
  /// What to set it to: "true" for a switch, and empty where the choice is the caller's.
  std::string value{};

  bool operator==(const Remedy& other) const = default;
};

/// Spells a remedy as a program's own users would type it. The library's spelling is
/// `cast=saturate`.
using Wording = std::function<std::string(const Remedy& remedy)>;

}  // namespace tenfold
