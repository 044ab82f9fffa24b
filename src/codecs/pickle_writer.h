#pragma once

#include <tenfold/value.h>

#include <cstdint>
#include <map>
#include <span>
#include <string>
#include <string_view>

#include "codecs/pickle_opcodes.h"

namespace tenfold::codecs::pickle {

/// Writes protocol 2, in the opcodes that torch's restricted unpickler takes.
class Writer {
 public:
  /// Writes an opcode that has no operand.
  void op(Op code) { bytes_ += static_cast<char>(code); }
  /// Writes a boolean, a number, a string or bytes. Any other value is written as None.
  void scalar(const Value& value);
  /// Writes an integer of any size, given in little-endian two's complement.
  void long_integer(std::span<const std::byte> bytes);
  /// Writes a reference to a global, given as "module name". Repeats are taken from the memo.
  void global(std::string_view name);

  /// Writes a tuple, whose elements `items()` writes.
  template <class Items>
  void tuple(const Items& items) {
    op(Op::mark);
    items();
    op(Op::tuple);
  }
  /// Writes a call of the global `name`, whose arguments `items()` writes.
  template <class Items>
  void call(std::string_view name, const Items& items) {
    global(name);
    tuple(items);
    op(Op::reduce);
  }

  /// Ends the pickle and returns its bytes. The writer must not be used afterwards.
  std::string finish() { return std::move(bytes_ += static_cast<char>(Op::stop)); }

 private:
  void integer(const Value& value);
  void text(std::string_view utf8);

  std::string bytes_ = "\x80\x02";
  /// The memo slot of each global that has been written.
  std::map<std::string, std::uint32_t, std::less<>> globals_;
};

}  // namespace tenfold::codecs::pickle
