/// Finding a part's bytes: in this file or a shard, raw or encoded.
#pragma once

#include <cstdint>
#include <map>
#include <string>

#include "formats/format.h"
#include "formats/zt/container.h"
#include "formats/zt/manifest.h"
#include "io/transform.h"
#include "model/payload.h"

namespace tenfold::formats::zt {

constexpr std::string_view zstd_encoding = "zt.zstd-seekable/1";
constexpr std::string_view planes_encoding = "tenfold.planes/1";

/// Checks the manifest's hash and every rule that needs no layout. A data shard's is empty.
Manifest read_manifest(const InputFile& file, const Footer& footer);

/// A part's decoded bytes, with its digest as their checksum. Equal parts share a blob, so each
/// call gives a source that is tied to no other.
SourcePtr decode_blob(const SourcePtr& file, const PartRecord& part);

/// Bytes in an encoding that we do not know. They cannot be read, but can be copied as they are.
class UnknownEncoding final : public io::Transform {
 public:
  UnknownEncoding(SourcePtr stored, PartRecord record)
      : Transform({std::move(stored)}, io::Operation("unknown encoding"),
                  record.decoded_length.value_or(0), 1),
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

  SourcePtr open(const PartRecord& part) const;

  /// Knows each shard as a whole, with its digest.
  std::shared_ptr<Payload> payload = std::make_shared<Payload>();

 private:
  SourcePtr file_;
  std::map<std::string, SourcePtr> shards_;
};

}  // namespace tenfold::formats::zt
