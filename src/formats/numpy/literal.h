#pragma once

#include <tenfold/value.h>

#include <cstdint>
#include <string_view>
#include <vector>

namespace tenfold::formats::numpy {

/// One item of the dict that an npy header is. Tuples and lists both become arrays.
struct HeaderField {
  std::string key;
  Value value;
  /// The value as it was written.
  std::string_view text;
};

/// Parses the Python literals that NumPy writes, and evaluates nothing.
std::vector<HeaderField> parse_header(std::string_view text, std::uint64_t max_nesting);
Value parse_literal(std::string_view text, std::uint64_t max_nesting);

}  // namespace tenfold::formats::numpy
