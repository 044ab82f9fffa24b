#include "codecs/digest_recorder.h"

#include <algorithm>

#include "io/read.h"
#include "io/source.h"
#include "io/stream.h"

namespace tenfold::codecs {

class DigestRecorder::Watched final : public io::Adapter {
 public:
  Watched(SourcePtr inner, std::shared_ptr<DigestRecorder> recorder)
      : Adapter(std::move(inner)), recorder_(std::move(recorder)) {}

  /// Offers no view, since a writer would use it instead of reading, and nothing would be recorded.
  std::optional<Buffer> view() const override { return std::nullopt; }

 private:
  void do_read(std::uint64_t offset, std::span<std::byte> out) const override {
    inner()->read(offset, out);
    recorder_->record(offset, out);
  }

  std::shared_ptr<DigestRecorder> recorder_;
};

SourcePtr DigestRecorder::watch(SourcePtr source) {
  return std::make_shared<Watched>(std::move(source), shared_from_this());
}

void DigestRecorder::record(std::uint64_t offset, std::span<const std::byte> bytes) {
  const std::scoped_lock lock(mutex_);
  if (offset > hashed_) {
    // `io::stream` never reads further ahead than this limit. Bytes that another reader brings
    // beyond it are dropped, and `finish` reads them again.
    if (early_size_ + bytes.size() > io::most_bytes_in_flight || early_.contains(offset)) return;
    early_size_ += early_.emplace(offset, Buffer::copy_of(bytes)).first->second.size();
    return;
  }
  absorb(offset, bytes);
  while (!early_.empty() && early_.begin()->first <= hashed_) {
    const auto next = early_.extract(early_.begin());
    early_size_ -= next.mapped().size();
    absorb(next.key(), next.mapped().bytes());
  }
}

void DigestRecorder::absorb(std::uint64_t offset, std::span<const std::byte> bytes) {
  if (!digest_.empty() || offset + bytes.size() < hashed_) return;
  if (!hasher_) hasher_ = Hasher::start(algorithm_);
  hasher_->update(bytes.subspan(hashed_ - offset));
  hashed_ = offset + bytes.size();
  if (hashed_ == source_->size()) digest_ = std::exchange(hasher_, nullptr)->finish();
}

std::string DigestRecorder::finish() {
  const std::scoped_lock lock(mutex_);
  early_.clear();
  while (digest_.empty()) {
    const std::uint64_t size = std::min(io::chunk_size(*source_), source_->size() - hashed_);
    absorb(hashed_, io::fetch(*source_, hashed_, size).bytes());
    io::Job::poll();
  }
  source_->check();
  return digest_;
}

}  // namespace tenfold::codecs
