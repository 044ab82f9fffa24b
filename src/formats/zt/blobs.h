/// Finding a part's bytes: in this file or a shard, raw or encoded.
#pragma once

#include <cstdint>
#include <map>
#include <string>

#include "formats/format.h"
#include "formats/zt/manifest.h"
#include "io/source.h"

namespace tenfold::formats::zt {

/// Bytes in an encoding that we do not know. They cannot be read, but can be copied as they are.
class UnknownEncoding final : public io::Transform {
 public:
  UnknownEncoding(SourcePtr stored, PartRecord record)
      : Transform(std::move(stored), "unknown encoding", record.decoded_length.value_or(0), 1),
        record_(std::move(record)) {}

  const PartRecord& record() const { return record_; }

 private:
  void compute(std::uint64_t offset, std::span<std::byte> out) const override;

  PartRecord record_;
};

class Blobs {
 public:
  /// Shards are opened only when their bytes are wanted, so a model lists without them.
  Blobs(const InputFile& file, const Manifest& manifest);

  /// The decoded bytes, with the part's digest as their checksum.
  SourcePtr open(const PartRecord& part) const;

 private:
  SourcePtr file_;
  std::map<std::string, SourcePtr> shards_;
};

}  // namespace tenfold::formats::zt
