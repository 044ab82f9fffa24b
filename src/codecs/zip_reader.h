#pragma once

#include <tenfold/byte_source.h>

#include <cstddef>
#include <cstdint>
#include <span>
#include <vector>

#include "codecs/zip_records.h"

namespace tenfold::codecs::zip {

/// Whether a file that starts with these bytes is a zip.
bool has_magic(std::span<const std::byte> head);

/// Lists and opens the members of a zip. Any thread may call its methods.
class Reader {
 public:
  /// Reads the central directory. Throws if it is damaged or larger than `max_directory_bytes`.
  Reader(SourcePtr file, std::uint64_t max_directory_bytes);

  const std::vector<Entry>& entries() const { return entries_; }

  /// Returns a member's bytes, decompressed as they are read, with its CRC as their checksum.
  /// Throws if the member is encrypted, misplaced or compressed by an unknown method.
  SourcePtr open(const Entry& entry) const;
  /// Like `open`, but the source does not check the member's CRC.
  SourcePtr open_unchecked(const Entry& entry) const;

 private:
  SourcePtr file_;
  std::uint64_t directory_offset_ = 0;
  std::vector<Entry> entries_;
};

}  // namespace tenfold::codecs::zip
