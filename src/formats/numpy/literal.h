#pragma once

#include <tenfold/value.h>

#include <cstdint>
#include <string_view>
#include <vector>

namespace tenfold::formats::numpy {

/// One item of an npy header's dict. Tuples and lists both become arrays.
struct HeaderField {
  std::string key;
  Value value;
  /// The value as it was written.
  std::string_view text;
};

/// Parses the dict literal of an npy header, without evaluating anything. Throws on syntax that
/// NumPy does not write.
std::vector<HeaderField> parse_header(std::string_view text, std::uint64_t max_nesting);
/// The same for one value: a string, an integer, a boolean, None, or a tuple or list of those.
Value parse_literal(std::string_view text, std::uint64_t max_nesting);

}  // namespace tenfold::formats::numpy
