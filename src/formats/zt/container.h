/// The magic number and the footer that enclose every .zt file (section 2 of the specification).
#pragma once

#include <tenfold/byte_source.h>

#include <cstdint>
#include <string>
#include <string_view>

namespace tenfold::formats::zt {

constexpr std::string_view magic = "\x89ZT2\r\n\x1a\n";
constexpr std::uint64_t footer_size = 40;
constexpr std::uint64_t smallest_file = magic.size() + footer_size;
/// Every blob starts at a multiple of this.
constexpr std::uint64_t least_alignment = 4096;
/// The alignment in canonical form, which the writer uses unless it compresses.
constexpr std::uint64_t canonical_alignment = 65536;
constexpr std::uint64_t largest_manifest = std::uint64_t{1} << 30;

/// All zeros in a data shard, which has no manifest.
struct Footer {
  std::uint64_t manifest_offset = 0;
  std::uint64_t manifest_length = 0;
  /// The XXH3 hash of the manifest's bytes.
  std::uint64_t manifest_hash = 0;
};

/// Reads the footer. Throws if its magic number or version is wrong, or if the manifest that it
/// points to is too large, misaligned or outside the file.
Footer read_footer(const ByteSource& file);
/// Returns the last `footer_size` bytes of a file.
std::string encode_footer(const Footer& footer);

/// Throws if a blob is misaligned, or is not between the magic number and the footer of a file of
/// this size. `what` names the blob in the message.
void check_blob(std::uint64_t offset, std::uint64_t length, std::uint64_t file_size,
                std::string_view what);

}  // namespace tenfold::formats::zt
