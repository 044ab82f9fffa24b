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

/// Reads a document item by item, without building a tree. A method that takes `what` rejects an
/// item of another type, and calls the item `what` in the error.
class Reader {
 public:
  /// Rejects anything but one deterministic item, nested no deeper than `max_depth`. The document's
  /// bytes must outlive the reader.
  Reader(std::span<const std::byte> document, unsigned max_depth);

  /// Whether the next item is a text string.
  bool at_text() const;
  std::uint64_t read_uint(std::string_view what);
  /// Reads a text string, and returns a view into the document.
  std::string_view read_text(std::string_view what);
  /// Reads the head of an array, and returns the number of items that follow.
  std::uint64_t read_array(std::string_view what);
  /// Reads the head of a map, and returns the number of key-value pairs that follow.
  std::uint64_t read_map(std::string_view what);
  /// Reads the next item with all that it contains. Throws for an integer below -2^63.
  Value read_value();
  /// Moves past the next item and all that it contains.
  void skip();

  /// Reads a map, calling `field(key)` for each text key. `field` either reads the value and
  /// returns true, or returns false to have it skipped. Entries with other keys are skipped.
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

/// Returns `value` in the deterministic encoding. A string that is not UTF-8 becomes a byte string.
/// Throws `ErrorKind::loss` if the value is nested deeper than `max_depth` or a map has a key
/// twice.
std::string encode(const Value& value, unsigned max_depth);

}  // namespace tenfold::codecs::cbor
