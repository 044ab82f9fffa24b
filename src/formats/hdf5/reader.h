/// Reading the metadata, which is scattered through a file in small records.
#pragma once

#include <tenfold/byte_source.h>
#include <tenfold/open.h>

#include <cstdint>
#include <memory>
#include <string_view>
#include <unordered_map>

#include "core/cursor.h"
#include "formats/hdf5/spec.h"

namespace tenfold::formats::hdf5 {

/// An open file and what its superblock says. Tensors that read metadata later share it.
struct File {
  /// The file from the superblock on, so that an address is an offset in it.
  SourcePtr source;
  Limits limits;
  Widths widths{};
  /// The object header of the root group.
  Address root = undefined;
  /// The object header of the superblock extension, which holds file-wide messages, if there is
  /// one.
  Address extension = undefined;

  /// Rejects a range that is not in the file.
  void require(Address address, std::uint64_t size, std::string_view what) const;
};

/// A cursor over one record. It owns the bytes, and knows the file's address and length widths.
class Fields : public Cursor {
 public:
  Fields(Buffer bytes, Widths widths, std::string_view what)
      : Cursor(bytes.bytes(), what), bytes_(std::move(bytes)), widths_(widths), what_(what) {}

  /// Reads a little-endian number of `width` bytes, and rejects a width above eight.
  std::uint64_t number(std::uint64_t width);
  std::uint64_t u8() { return read<std::uint8_t>(); }
  std::uint64_t u16() { return read<std::uint16_t>(); }
  std::uint64_t u32() { return read<std::uint32_t>(); }
  /// Reads a number of the file's length width.
  std::uint64_t length() { return number(widths_.length); }
  /// Reads an address. All ones gives `undefined`, whatever the width.
  Address address() { return number_or_undefined(widths_.address); }
  /// Reads a length. All ones, which means unlimited, gives `undefined`.
  std::uint64_t maximum_length() { return number_or_undefined(widths_.length); }

  /// Reads a version byte. One below `oldest` is invalid, and one above `newest` is unsupported.
  std::uint64_t version(std::uint64_t oldest, std::uint64_t newest);
  /// Reads NUL-terminated text, and skips the padding that makes its size a multiple of
  /// `alignment`.
  std::string_view terminated(std::uint64_t alignment = 1);
  /// Reads `size` bytes as a buffer that may outlive the cursor, without copying them.
  Buffer slice(std::uint64_t size) { return bytes_.slice(take(size)); }

 private:
  std::uint64_t number_or_undefined(std::uint64_t width);

  Buffer bytes_;
  Widths widths_;
  std::string_view what_;
};

/// Reads records through a small cache; not thread-safe. Every byte that it reads counts against a
/// limit, so that a file whose records point at each other cannot cause unbounded work. `what`
/// names a record in errors.
class Reader {
 public:
  explicit Reader(const File& file) : Reader(file, file.limits.max_header_bytes) {}
  Reader(const File& file, std::uint64_t limit) : file_(file), limit_(limit) {}

  const File& file() const { return file_; }
  const Widths& widths() const { return file_.widths; }

  /// Returns `size` bytes at `address`, and rejects a range that is not in the file.
  Buffer bytes(Address address, std::uint64_t size, std::string_view what);
  /// Returns a cursor over bytes that have already been read.
  Fields parse(Buffer bytes, std::string_view what) const {
    return {std::move(bytes), widths(), what};
  }
  /// Reads a record of `size` bytes that must start with `tag`, and returns the fields after the
  /// tag.
  Fields record(std::string_view tag, Address address, std::uint64_t size, std::string_view what);
  /// Like `record`, but also verifies the checksum that follows the `size` bytes.
  Fields sealed(std::string_view tag, Address address, std::uint64_t size, std::string_view what);

  /// Counts `size` bytes against the limit, and throws `ErrorKind::limit` if they exceed it.
  /// Callers use it for memory that they allocate from the metadata.
  void charge(std::uint64_t size);

 private:
  const File& file_;
  std::uint64_t limit_;
  std::uint64_t charged_ = 0;
  std::unordered_map<Address, Buffer> blocks_;
};

/// Throws the error for a record that does not match its checksum.
[[noreturn]] void reject_checksum(std::string_view what, Address address);

}  // namespace tenfold::formats::hdf5
