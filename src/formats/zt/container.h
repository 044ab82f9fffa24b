/// The frame of every .zt file (section 2 of the specification).
#pragma once

#include <tenfold/byte_source.h>

#include <cstdint>
#include <string>
#include <string_view>

namespace tenfold::formats::zt {

constexpr std::string_view magic = "\x89ZT2\r\n\x1a\n";
constexpr std::uint64_t footer_size = 40;
constexpr std::uint64_t smallest_file = magic.size() + footer_size;
constexpr std::uint64_t least_alignment = 4096;
constexpr std::uint64_t canonical_alignment = 65536;
constexpr std::uint64_t largest_manifest = std::uint64_t{1} << 30;

/// All zeros in a data shard, which has no manifest.
struct Footer {
  std::uint64_t manifest_offset = 0;
  std::uint64_t manifest_length = 0;
  std::uint64_t manifest_hash = 0;
};

/// Checks the footer's magic and version, and where it says that the manifest is.
Footer read_footer(const ByteSource& file);
std::string encode_footer(const Footer& footer);

/// Rejects a blob that is misaligned or outside the data of a file of this size.
void check_blob(std::uint64_t offset, std::uint64_t length, std::uint64_t file_size,
                std::string_view what);

}  // namespace tenfold::formats::zt
