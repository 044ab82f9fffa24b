/// MessagePack, one header at a time, so that the bytes of large values can be skipped. The usual
/// libraries need a whole file in memory.
#pragma once

#include <tenfold/value.h>

#include <cstdint>

#include "io/scanner.h"

namespace tenfold::codecs::msgpack {

struct Header {
  enum class Kind : std::uint8_t { scalar, text, bytes, array, map, extension };

  Kind kind = Kind::scalar;
  /// The bytes that follow or, for an array or a map, the items or the pairs.
  std::uint64_t size = 0;
  /// Null, a boolean or a number. For an extension, its type.
  Value value{};
};

Header read_header(io::Scanner& in);

}  // namespace tenfold::codecs::msgpack
