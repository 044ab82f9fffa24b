#include "formats/zt/blobs.h"

#include <mutex>

#include "codecs/digest.h"
#include "core/fail.h"
#include "core/text.h"
#include "formats/zt/container.h"

namespace tenfold::formats::zt {
namespace {

class Shard final : public ByteSource {
 public:
  Shard(io::Resolver resolver, std::string file_name, std::uint64_t size)
      : resolver_(std::move(resolver)), file_name_(std::move(file_name)), size_(size) {}

  std::uint64_t size() const override { return size_; }
  std::optional<Buffer> view() const override { return file().view(); }
  Identity identity() const override { return file().identity(); }

 private:
  void do_read(std::uint64_t offset, std::span<std::byte> out) const override {
    file().read(offset, out);
  }

  const ByteSource& file() const {
    const std::scoped_lock lock(mutex_);
    if (file_) return *file_;
    SourcePtr opened = resolver_.open(file_name_);
    in_file(opened->name(), [&] {
      if (opened->size() < size_) reject_truncated(opened->size(), size_);
      if (opened->size() > size_)
        reject("the shard has {} bytes, but the model records {}", opened->size(), size_);
      read_footer(*opened);
    });
    return *(file_ = std::move(opened));
  }

  io::Resolver resolver_;
  std::string file_name_;
  std::uint64_t size_;
  mutable std::mutex mutex_;
  mutable SourcePtr file_;
};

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

}  // namespace

void UnknownEncoding::compute(std::uint64_t /*offset*/, std::span<std::byte> /*out*/) const {
  fail(ErrorKind::unsupported, "its encoding {} is unknown; it can only be copied to another .zt",
       quote(record_.encoding.value_or("")));
}

Blobs::Blobs(const InputFile& file, const Manifest& manifest) : file_(file.source()) {
  for (const auto& [name, shard] : manifest.shards) {
    shards_[name] = std::make_shared<Shard>(file.resolver(),
                                            fmt::format("{}-{}.zt", file.stem(), name), shard.size);
  }
}

SourcePtr Blobs::open(const PartRecord& part) const {
  if (part.shard && !shards_.contains(*part.shard))
    reject("the shard {} is not in the shard table", quote(*part.shard));
  const SourcePtr& file = part.shard ? shards_.at(*part.shard) : file_;
  check_blob(part.offset, part.length, file->size(), "its blob");
  SourcePtr bytes = io::subrange(file, part.offset, part.length);
  if (part.encoding) return std::make_shared<UnknownEncoding>(std::move(bytes), part);
  return part.digest ? with_digest(std::move(bytes), *part.digest) : bytes;
}

}  // namespace tenfold::formats::zt
