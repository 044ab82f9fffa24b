// A blob is a range of bytes in the root file or in a shard. The manifest gives each shard a label,
// a size and a digest. A shard is looked for as <stem>-<label>.zt beside the root file, and failing
// that among the folder's other .zt files, by its size and digest.

#include "formats/zt/blobs.h"

#include <algorithm>
#include <tuple>

#include "codecs/compression/planes.h"
#include "codecs/compression/seekable.h"
#include "codecs/compression/zstd.h"
#include "codecs/digest.h"
#include "core/checksum.h"
#include "core/fail.h"
#include "core/text.h"
#include "io/deferred.h"

namespace tenfold::formats::zt {
namespace {

/// A digest of an algorithm that we do not know leaves the bytes unchecked.
SourcePtr with_digest(SourcePtr source, std::string_view digest) {
  const auto colon = digest.find(':');
  for (const auto algorithm : {codecs::Algorithm::xxh3, codecs::Algorithm::sha256}) {
    if (digest.substr(0, colon) == to_string(algorithm)) {
      return codecs::with_checksum(std::move(source), algorithm,
                                   std::string(digest.substr(colon + 1)));
    }
  }
  return source;
}

/// A file in the folder with the shard's size and digest, whatever it is called.
SourcePtr find_by_identity(const stores::StorePtr& folder, const ShardRecord& shard) {
  for (const std::string& name : folder->list(false)) {
    try {
      SourcePtr file = name.ends_with(".zt") ? folder->open(name) : nullptr;
      if (!file || file->size() != shard.size) continue;
      const SourcePtr checked = with_digest(file, shard.digest);
      checked->check();
      if (checked->has_checksum()) return file;
    } catch (const Error& error) {
      if (error.kind() == ErrorKind::cancelled) throw;
    }
  }
  return nullptr;
}

SourcePtr open_shard(const stores::StorePtr& folder, const std::string& name,
                     const ShardRecord& shard) {
  SourcePtr file;
  try {
    file = folder->open(name);
  } catch (const Error& error) {
    if (error.kind() != ErrorKind::file_not_found) throw;
    file = find_by_identity(folder, shard);
    if (!file) {
      throw Error(error.kind(), fmt::format("this shard is absent, and no other .zt in the folder "
                                            "has its size ({}) and digest ({})",
                                            shard.size, shard.digest))
          .in_file(error.file());
    }
  }
  in_file(file->name(), [&] {
    if (file->size() < shard.size) reject_truncated(file->size(), shard.size);
    if (file->size() > shard.size)
      reject("the shard has {} bytes, but the model records {}", file->size(), shard.size);
    read_footer(*file);
  });
  return file;
}

/// Throws if two blobs in one file overlap without being the same range.
void check_overlaps(const Manifest& manifest, const Footer& footer) {
  std::vector<std::tuple<std::string_view, std::uint64_t, std::uint64_t>> blobs{
      {"", footer.manifest_offset, footer.manifest_length}};
  for (const ObjectRecord& object : manifest.objects) {
    for (const PartRecord& part : object.parts) {
      if (part.length != 0)
        blobs.emplace_back(part.shard ? std::string_view(*part.shard) : "", part.offset,
                           part.length);
    }
  }
  std::ranges::sort(blobs);
  for (std::size_t i = 1; i < blobs.size(); ++i) {
    const auto& [shard, offset, length] = blobs[i - 1];
    const auto& [next_shard, next_offset, next_length] = blobs[i];
    if (blobs[i] != blobs[i - 1] && shard == next_shard && next_offset - offset < length) {
      reject("the blobs at offsets {} and {} overlap in part", offset, next_offset);
    }
  }
}

}  // namespace

Manifest read_manifest(const InputFile& file, const Footer& footer) {
  if (footer.manifest_length == 0) return {};
  const Buffer bytes =
      file.read_header(*file.source(), footer.manifest_offset, footer.manifest_length);
  if (checksum_differs(codecs::xxh3(bytes.bytes()), footer.manifest_hash))
    reject("the manifest is damaged: its hash is not the one in the footer");
  Manifest manifest = decode_manifest(bytes.bytes(), file.limits().max_nesting);
  check_overlaps(manifest, footer);
  return manifest;
}

void UnknownEncoding::compute(std::uint64_t /*offset*/, std::span<std::byte> /*out*/) const {
  fail(ErrorKind::unsupported, "its encoding {} is unknown; it can only be copied to another .zt",
       quote(record_.encoding.value_or("")));
}

SourcePtr decode_blob(const SourcePtr& file, const PartRecord& part) {
  check_blob(part.offset, part.length, file->size(), "its blob");
  SourcePtr bytes = io::untied_range(file, part.offset, part.length);
  if (part.encoding == zstd_encoding || part.encoding == planes_encoding) {
    bytes = codecs::seekable(
        std::move(bytes), part.decoded_length.value_or(0), *part.encoding,
        part.encoding == zstd_encoding ? codecs::decode_checked_zstd : codecs::decode_planes);
  } else if (part.encoding) {
    return std::make_shared<UnknownEncoding>(std::move(bytes), part);
  }
  return part.digest ? with_digest(std::move(bytes), *part.digest) : bytes;
}

Blobs::Blobs(const InputFile& file, const Manifest& manifest) : file_(file.source()) {
  for (const auto& [label, record] : manifest.shards) {
    const io::Opener open =
        io::open_once([folder = file.folder(), name = fmt::format("{}-{}.zt", file.stem(), label),
                       shard = record] { return open_shard(folder, name, shard); });
    shards_[label] = io::deferred(record.size, open, file.folder()->access());
    payload->source = file_;
    payload->siblings.push_back({open, record.size});
    payload->checks.push_back(
        {[open, digest = record.digest] { return with_digest(open(), digest); }});
  }
}

SourcePtr Blobs::open(const PartRecord& part) const {
  if (part.shard && !shards_.contains(*part.shard))
    reject("the shard {} is not in the shard table", quote(*part.shard));
  return decode_blob(part.shard ? shards_.at(*part.shard) : file_, part);
}

}  // namespace tenfold::formats::zt
