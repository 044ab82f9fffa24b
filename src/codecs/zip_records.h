/// The parts of PKWARE's APPNOTE that the zip reader and writer share.
#pragma once

#include <cstdint>
#include <string>

namespace tenfold::codecs::zip {

constexpr std::uint32_t local_signature = 0x04034b50;
constexpr std::uint32_t central_signature = 0x02014b50;
constexpr std::uint32_t end_signature = 0x06054b50;
constexpr std::uint32_t end64_signature = 0x06064b50;
constexpr std::uint32_t locator_signature = 0x07064b50;

// The sizes of the records in bytes, without their names, extra fields and comments.
constexpr std::uint64_t local_size = 30;
constexpr std::uint64_t central_size = 46;
constexpr std::uint64_t end_size = 22;
constexpr std::uint64_t end64_size = 56;
constexpr std::uint64_t locator_size = 20;

/// The id of the extra field that holds 64-bit sizes and offsets.
constexpr std::uint16_t zip64_field = 1;
/// In a 32-bit field, says that the value is in the zip64 field.
constexpr std::uint64_t see_zip64 = 0xffffffff;

enum class Method : std::uint16_t { stored = 0, deflate = 8, zstd = 93 };

/// A member, as the central directory describes it.
struct Entry {
  std::string name;
  Method method = Method::stored;
  bool encrypted = false;
  /// Whether the member is a symbolic link, whose content is the path that it leads to.
  bool is_link = false;
  /// The CRC-32 of the uncompressed bytes.
  std::uint32_t crc = 0;
  std::uint64_t compressed_size = 0;
  std::uint64_t size = 0;
  /// Where the member's local header starts in the zip.
  std::uint64_t header_offset = 0;
};

}  // namespace tenfold::codecs::zip
