#pragma once

#include <tenfold/byte_source.h>

#include <cstdint>
#include <map>
#include <memory>
#include <mutex>
#include <string>

#include "codecs/digest.h"

namespace tenfold::codecs {

/// Learns a source's digest from the reads that a writer makes anyway, so that bytes which are
/// costly to compute are not computed a second time for their checksum.
class DigestRecorder : public std::enable_shared_from_this<DigestRecorder> {
 public:
  DigestRecorder(SourcePtr source, Algorithm algorithm)
      : source_(std::move(source)), algorithm_(algorithm) {}

  /// Wraps `source` so that its reads, on any thread, feed this recorder. `source` must have the
  /// same bytes as the constructor's, and the recorder must be owned by a `shared_ptr`.
  SourcePtr watch(SourcePtr source);

  /// Returns the digest in lowercase hexadecimal, after reading any bytes that are not hashed yet.
  /// Throws if the source fails its own checksum.
  std::string finish();

 private:
  class Watched;

  /// Takes the bytes of one read, on any thread and in any order.
  void record(std::uint64_t offset, std::span<const std::byte> bytes);
  /// Hashes those of `bytes` that lie past `hashed_`. `offset` must not be past `hashed_`.
  void absorb(std::uint64_t offset, std::span<const std::byte> bytes);

  SourcePtr source_;
  Algorithm algorithm_;
  std::mutex mutex_;
  std::unique_ptr<Hasher> hasher_;
  std::uint64_t hashed_ = 0;
  /// A digest takes bytes in order, so those that come early wait here, by their offset.
  std::map<std::uint64_t, Buffer> early_;
  std::uint64_t early_size_ = 0;
  std::string digest_;
};

}  // namespace tenfold::codecs
