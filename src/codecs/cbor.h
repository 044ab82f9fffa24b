/// CBOR in the core deterministic encoding of RFC 8949, without tags.
#pragma once

#include <tenfold/value.h>

#include <cstddef>
#include <cstdint>
#include <span>
#include <string>
#include <string_view>

#include "core/cursor.h"

namespace tenfold::codecs::cbor {

/// Walks a document without building it. `what` names the item in the error for a wrong type.
class Reader {
 public:
  /// Rejects anything but one deterministic item, nested no deeper than `max_depth`.
  Reader(std::span<const std::byte> document, unsigned max_depth);

  bool at_text() const;
  std::uint64_t read_uint(std::string_view what);
  std::string_view read_text(std::string_view what);
  /// These two give the number of items or pairs that follow.
  std::uint64_t read_array(std::string_view what);
  std::uint64_t read_map(std::string_view what);
  Value read_value();
  void skip();

  /// Calls `field(key)` at the value of each text key of a map. If that returns false, and for
  /// keys of other types, the value is skipped.
  template <class Field>
  void read_fields(std::string_view what, Field field) {
    for (std::uint64_t left = read_map(what); left > 0; --left) {
      if (!at_text()) {
        skip();
        skip();
      } else if (!field(read_text(what))) {
        skip();
      }
    }
  }

 private:
  Cursor cursor_;
};

/// A string that is not UTF-8 becomes a byte string. Throws `ErrorKind::loss` if the value is
/// nested deeper than `max_depth` or a map has a key twice.
std::string encode(const Value& value, unsigned max_depth);

}  // namespace tenfold::codecs::cbor
