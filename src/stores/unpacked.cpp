#include "stores/unpacked.h"

#include <optional>

#include "codecs/compression/deflate.h"
#include "core/fail.h"
#include "io/job.h"
#include "io/read.h"
#include "io/source.h"
#include "stores/local/file_sink.h"

namespace tenfold::stores {
namespace {

/// It has an identity of its own, so that the scratch file is never reported as a tensor's
/// location.
class Unpacked final : public io::Adapter {
 public:
  Unpacked(SourcePtr copy, const ByteSource& packed)
      : Adapter(std::move(copy)), name_(packed.name()), version_(packed.version()) {}

  Identity identity() const override { return {.origin = this}; }
  std::string name() const override { return name_; }
  std::string version() const override { return version_; }

 private:
  std::string name_;
  std::string version_;
};

class Spool {
 public:
  void write(std::span<const std::byte> bytes) {
    constexpr std::uint64_t most_in_memory = 32 << 20;
    if (!file_ && memory_.size() + bytes.size() > most_in_memory)
      file_.emplace(scratch_path()).write(std::exchange(memory_, {}));
    if (file_) return file_->write(bytes);
    memory_.insert(memory_.end(), bytes.begin(), bytes.end());
  }

  SourcePtr finish(const ByteSource& packed) {
    return std::make_shared<Unpacked>(
        file_ ? file_->read_back() : make_source(Buffer(std::move(memory_))), packed);
  }

 private:
  std::vector<std::byte> memory_;
  std::optional<FileSink> file_;
};

}  // namespace

SourcePtr local_copy(const ByteSource& source) {
  Spool spool;
  io::read_chunks(source, [&](auto bytes) {
    spool.write(bytes);
    io::Job::poll();
  });
  return spool.finish(source);
}

SourcePtr seekable(const SourcePtr& source) {
  return source->access().sequential ? local_copy(*source) : source;
}

SourcePtr gunzipped(const SourcePtr& file, std::uint64_t most) {
  const auto refuse = [&](std::string_view doubt) {
    fail(ErrorKind::limit,
         "it unpacks to more than the limit of {} bytes for a gzip file of its size{}", most,
         doubt);
  };
  // A gzip file ends with its unpacked size, modulo 4 GiB. Deflate cannot shrink by more than 1032.
  std::uint32_t stated = 0;
  if (file->size() >= sizeof(stated))
    file->read(file->size() - sizeof(stated), std::as_writable_bytes(std::span(&stated, 1)));
  if (stated > most && stated / 1032 <= file->size()) refuse(", or is cut short");
  Spool spool;
  std::uint64_t size = 0;
  codecs::gunzip(*file, [&](auto bytes) {
    size += bytes.size();
    if (size > most) refuse("");
    spool.write(bytes);
  });
  return spool.finish(*file);
}

}  // namespace tenfold::stores
