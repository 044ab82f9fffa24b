#pragma once

#include <tenfold/byte_source.h>

#include <cstddef>
#include <cstdint>
#include <memory>
#include <span>
#include <string>
#include <string_view>

namespace tenfold::codecs {

enum class Algorithm : std::uint8_t { crc32, xxh3, sha256 };

std::string_view to_string(Algorithm algorithm);

/// Continues a CRC-32; start from 0.
std::uint32_t crc32(std::uint32_t crc, std::span<const std::byte> bytes);
std::uint64_t xxh3(std::span<const std::byte> bytes);

class Hasher {
 public:
  static std::unique_ptr<Hasher> start(Algorithm algorithm);

  Hasher() = default;
  Hasher(const Hasher&) = delete;
  Hasher& operator=(const Hasher&) = delete;
  virtual ~Hasher() = default;

  virtual void update(std::span<const std::byte> bytes) = 0;
  /// The digest in lowercase hexadecimal. Call it once.
  virtual std::string finish() = 0;
};

/// `source` with a checksum for `check` to compare. Reads that go from front to back are hashed
/// on the way, so checking after one costs nothing more.
SourcePtr with_checksum(SourcePtr source, Algorithm algorithm, std::string expected_hex);

}  // namespace tenfold::codecs
