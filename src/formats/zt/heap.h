#pragma once

#include <tenfold/dtype.h>

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "formats/zt/container.h"
#include "io/read.h"
#include "io/sink.h"

namespace tenfold::formats::zt {

/// Lays out and writes the blobs of one file, and records their offsets, lengths and digests.
class Heap {
 public:
  struct Blob {
    /// The bytes before compression.
    io::Input input;
    /// The compression to apply; empty for none.
    std::string_view encoding;
    /// The element type, which the planes encoding needs.
    DType dtype;
    /// Where the blob is in the file. If any blob is compressed, these are final only after
    /// `write`.
    std::uint64_t offset = 0;
    std::uint64_t length = 0;
    /// The XXH3 of `input` in hexadecimal, set by `write`. Until then it is zeros of the same
    /// length, so that the manifest's size can be planned.
    std::string digest = std::string(16, '0');
  };

  /// The file begins with `start`: the magic number, or the whole old file when appending.
  Heap(SourcePtr start, std::uint64_t alignment)
      : start_(std::move(start)), alignment_(alignment), end_(start_->size()), work_(end_) {}

  /// Places a blob at the next aligned offset, and returns its index for `blob`.
  std::size_t add(io::Input input, std::string_view encoding, DType dtype);
  const Blob& blob(std::size_t position) const { return blobs_[position]; }

  /// The bytes that `write` will read.
  std::uint64_t work() const { return work_; }
  /// The offset after the last blob. If any blob is compressed, it is final only after `write`.
  std::uint64_t end() const { return end_; }

  /// Writes `start` and the blobs: everything before the manifest or the footer.
  void write(io::Sink& sink, io::Job& job);
  /// Writes a whole data shard, and returns the XXH3 of the file in hexadecimal.
  std::string write_as_shard(io::Sink& sink, io::Job& job);

 private:
  SourcePtr start_;
  std::uint64_t alignment_;
  std::vector<Blob> blobs_;
  std::uint64_t end_;
  std::uint64_t work_;
};

}  // namespace tenfold::formats::zt
