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

/// Reads the manifest, and checks its hash, its schema and that no blobs partly overlap. Returns an
/// empty manifest for a data shard.
Manifest read_manifest(const InputFile& file, const Footer& footer);

/// Returns a part's decoded bytes in `file`, with its digest as their checksum, or an
/// `UnknownEncoding`. The result is tied to no other source, since parts share a blob whenever
/// their bytes are equal.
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

/// Opens the parts of one model, from its root file or its shards.
class Blobs {
 public:
  /// Shards are opened only when their bytes are wanted, so a model lists without them.
  Blobs(const InputFile& file, const Manifest& manifest);

  /// As `decode_blob`, in the file that holds the part. Throws if the manifest lacks its shard.
  SourcePtr open(const PartRecord& part) const;

  /// The payload for the archive. It has a check of each shard's digest.
  std::shared_ptr<Payload> payload = std::make_shared<Payload>();

 private:
  SourcePtr file_;
  std::map<std::string, SourcePtr> shards_;
};

}  // namespace tenfold::formats::zt
