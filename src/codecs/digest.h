#pragma once

#include <tenfold/byte_source.h>

#include <cstddef>
#include <cstdint>
#include <memory>
#include <span>
#include <string>
#include <string_view>

#include "io/job.h"

namespace tenfold::codecs {

enum class Algorithm : std::uint8_t { xxh3, sha256, sha1 };

std::string_view to_string(Algorithm algorithm);

/// Returns `crc` extended over `bytes`. The CRC-32 of no bytes is 0.
std::uint32_t crc32(std::uint32_t crc, std::span<const std::byte> bytes);
/// Returns the CRC-32 of two runs of bytes, one after the other, from the CRC-32 of each.
std::uint32_t crc32_join(std::uint32_t first, std::uint32_t second, std::uint64_t second_size);
/// The same two for CRC-32C, which has Castagnoli's polynomial.
std::uint32_t crc32c(std::uint32_t crc, std::span<const std::byte> bytes);
std::uint32_t crc32c_join(std::uint32_t first, std::uint32_t second, std::uint64_t second_size);
/// Returns all but the last four bytes, which must be their CRC-32C. `what` names them in errors.
std::span<const std::byte> without_crc32c(std::span<const std::byte> bytes, std::string_view what);
/// Returns the 64-bit XXH3 hash of `bytes`.
std::uint64_t xxh3(std::span<const std::byte> bytes);

/// Computes a digest of bytes that are given in order. For one thread at a time.
class Hasher {
 public:
  /// Returns a new hasher. Throws if libcrypto does not offer the algorithm.
  static std::unique_ptr<Hasher> start(Algorithm algorithm);

  Hasher() = default;
  Hasher(const Hasher&) = delete;
  Hasher& operator=(const Hasher&) = delete;
  virtual ~Hasher() = default;

  /// Adds the next bytes to the digest.
  virtual void update(std::span<const std::byte> bytes) = 0;
  /// Returns the digest in lowercase hexadecimal. Call it once, after the last `update`.
  virtual std::string finish() = 0;
};

/// `Hasher::start` for the algorithms that libcrypto has.
std::unique_ptr<Hasher> start_sha(Algorithm algorithm);

/// Reads a whole source on this thread, and returns its digest in lowercase hexadecimal. Throws if
/// the source fails its own checksum. Progress is counted on `job`, if one is given.
std::string digest_of(const ByteSource& source, Algorithm algorithm, io::Job* job = nullptr);

/// Wraps `source` so that `check` compares its digest with `expected_hex`. Reads that go from front
/// to back are hashed on the way, so a check after them reads nothing more. `claim` comes before
/// the expected digest in the error, and says where that digest is from.
SourcePtr with_checksum(SourcePtr source, Algorithm algorithm, std::string expected_hex,
                        std::string claim = "the file records");

/// Like `with_checksum`, but for a CRC-32, which can be computed from reads in any order.
SourcePtr with_crc(SourcePtr source, std::uint32_t expected);
SourcePtr with_crc32c(SourcePtr source, std::uint32_t expected);

}  // namespace tenfold::codecs
