/// Reading the members' places in a tar: ustar, with the long names and sizes of GNU tar and of
/// pax.
#pragma once

#include <tenfold/byte_source.h>

#include <cstddef>
#include <cstdint>
#include <span>
#include <string>
#include <vector>

namespace tenfold::codecs::tar {

struct Entry {
  enum class Kind : std::uint8_t { file, hard_link, symbolic_link, sparse_file };

  std::string name;
  Kind kind = Kind::file;
  /// Where a link leads: for a hard link from the tar's top, and otherwise from the link's folder.
  std::string target{};
  ByteRange bytes{};
};

/// Whether the bytes start with a member's header.
bool has_header(std::span<const std::byte> head);

/// Lists the files and links, in order. Throws if the tar is damaged or cut short, or if its
/// headers have more than `max_header_bytes` in all.
std::vector<Entry> read_entries(const ByteSource& source, std::uint64_t max_header_bytes);

}  // namespace tenfold::codecs::tar
