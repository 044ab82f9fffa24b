#pragma once

#include <cstdint>
#include <string>
#include <vector>

#include "formats/hdf5/object_header.h"

namespace tenfold::formats::hdf5 {

/// A named member of a group.
struct Link {
  /// A link may have any other value too, and is then not followed.
  enum class Type : std::uint8_t { hard, soft, external = 64 };

  std::string name{};
  Type type = Type::hard;
  /// For a hard link: the address of its target's object header.
  Address address = undefined;
  /// For a soft or an external link: its target's path, from the root if it starts with "/", or
  /// else from the group.
  std::string path{};
  /// For an external link: the file that `path` is in.
  std::string file{};
  /// Zero in a group that does not track it.
  std::uint64_t creation_order = 0;
};

/// Whether the header is that of a group, of either the old or the new kind.
bool is_group(const ObjectHeader& header);

/// Returns a group's links, sorted by name. Rejects a name that is invalid or appears twice.
std::vector<Link> read_links(HeaderReader& reader, const ObjectHeader& header);

}  // namespace tenfold::formats::hdf5
