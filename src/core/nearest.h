#pragma once

#include <cstddef>
#include <string>
#include <string_view>

namespace tenfold {

/// Finds the name that someone most likely meant by one that does not exist.
class Nearest {
 public:
  /// `typed` outlives it.
  explicit Nearest(std::string_view typed);

  /// A name counts if it is a few slips of the finger away, or if `typed` is its first or last
  /// parts. Of two that are as near, the first counts.
  void consider(std::string_view name);

  /// As in `; did you mean "bf16"?`. Empty if no name was near.
  std::string advice() const;

 private:
  std::string_view typed_;
  std::string best_;
  /// A name must be nearer than this.
  std::size_t bound_;
};

}  // namespace tenfold
