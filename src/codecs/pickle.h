/// Python's pickle, protocols 0 to 5, as inert data. Nothing is imported or called: a call stays a
/// record of what would have been called, with what.
#pragma once

#include <tenfold/byte_source.h>
#include <tenfold/shape.h>

#include <cstdint>
#include <memory_resource>
#include <set>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "io/memory.h"

namespace tenfold::codecs::pickle {

enum class Kind : std::uint8_t {
  none,
  boolean,
  integer,
  real,
  /// An integer of more than eight bytes, kept as a string in little-endian two's complement.
  long_integer,
  text,
  bytes,
  /// Python 2's `str`, which may be text or bytes.
  old_string,
  /// A name that Python would import. `string` holds it as "module.name".
  global,
  tuple,
  list,
  set,
  frozenset,
  dict,
  call,
  /// A reference to something outside the pickle, whose id is `callee`.
  persistent,
};

/// One value of a pickle, valid as long as its `Pickle`. Objects may hold each other in cycles.
struct Object {
  using Items = std::pmr::vector<const Object*>;

  Kind kind = Kind::none;
  /// Whether `items` are keys and values in turn.
  bool has_pairs = false;
  /// Unique within the pickle, and below `Pickle::object_count`.
  std::uint32_t id = 0;
  /// A boolean, an integer, the bits of a real, or where a string's bytes are in the source. For a
  /// string that had to be decoded, it is the complement of its position among those.
  std::int64_t number = 0;
  /// A string's bytes, unless it is long; see `Pickle::text`.
  std::string_view string{};
  /// A string's length in bytes, even if it is too long to be kept in `string`.
  std::uint64_t size = 0;
  /// A container's elements, or what was put in the result of a call.
  Items items;
  /// What a call would have called, or the id of a persistent reference.
  const Object* callee = nullptr;
  /// A call's arguments, as a tuple.
  const Object* arguments = nullptr;
  /// What the result of a call was given as its state; may be null.
  const Object* state = nullptr;

  bool is_string() const { return kind >= Kind::text && kind <= Kind::old_string; }
  /// Whether this is a string, of any kind, that equals `text`.
  bool is(std::string_view text) const {
    return is_string() && size == text.size() && string == text;
  }
  /// The global that a call calls; empty for anything else.
  std::string_view called() const {
    return kind == Kind::call && callee->kind == Kind::global ? callee->string : "";
  }
  /// The value under a text key; null if there is none.
  const Object* find(std::string_view key) const;

  /// An attribute in the state of a call's result, in its dict or its slots; null if there is none
  /// or it is None.
  const Object* attribute(std::string_view name) const;
  /// The same, but rejects an object without it.
  const Object& at(std::string_view name) const;

  /// Returns the value of an integer or a boolean. Rejects any other object.
  std::int64_t as_int() const;
  /// Returns the value of a real, an integer or a boolean. Rejects any other object.
  double as_real() const;
  /// Returns a tuple's or list's elements. Rejects any other object, or fewer than `least`
  /// elements.
  std::span<const Object* const> as_sequence(std::size_t least = 0) const;
  /// Returns the numbers in a tuple, a list or a `torch.Size`. Rejects a negative one.
  Shape as_shape() const;
};

/// A parsed pickle, which owns its objects.
class Pickle {
 public:
  /// Parses the pickle that starts at `offset`, reading at most `max_bytes`. Strings over 16 KiB
  /// stay in the source, and do not count towards that limit, unless they are protocol 0's.
  Pickle(SourcePtr source, std::uint64_t offset, std::uint64_t max_bytes);

  const Object& root() const { return *root_; }
  /// Where the next pickle would start.
  std::uint64_t end() const { return end_; }
  std::uint32_t object_count() const { return count_; }
  /// The id of each persistent reference, in the order of the file.
  const std::vector<const Object*>& persistent_ids() const { return persistent_ids_; }

  /// Every name that Python would import, whether or not the result refers to it.
  const std::set<std::string>& imports() const { return imports_; }

  /// Returns the bytes of a string of any length as a source, without reading them.
  SourcePtr source_of(const Object& string) const;
  /// Returns the bytes of a string, reading them from the source if it is long.
  std::string text(const Object& string) const;

 private:
  class Machine;

  SourcePtr source_;
  io::Arena arena_;
  const Object* root_ = nullptr;
  std::uint64_t end_ = 0;
  std::uint32_t count_ = 0;
  std::vector<const Object*> persistent_ids_;
  std::set<std::string> imports_;
  std::vector<Buffer> decoded_strings_;
};

/// Whether the source starts as a pickle of a container or an object does.
bool starts_as_pickle(const SourcePtr& source, std::string_view head);

}  // namespace tenfold::codecs::pickle
