#include "formats/hdf5/chunked.h"

#include <algorithm>
#include <atomic>
#include <mutex>
#include <optional>

#include "core/fork.h"
#include "io/job.h"
#include "io/source.h"
#include "transforms/chunk_grid.h"

namespace tenfold::formats::hdf5 {
namespace {

class IndexedChunks final : public transforms::Chunks {
 public:
  IndexedChunks(std::shared_ptr<const File> file, Chunking chunking)
      : file_(std::move(file)), chunking_(std::move(chunking)) {}

  SourcePtr open(std::uint64_t number) const override {
    const std::vector<Chunk>& written = chunks();
    const auto chunk = std::ranges::lower_bound(written, number, {}, &Chunk::number);
    if (chunk == written.end() || chunk->number != number) return nullptr;
    return chunking_.pipeline.empty()
               ? io::subrange(file_->source, chunk->address, chunking_.chunk_size)
               : make_source(decode(*chunk));
  }

  bool is_empty() const override { return chunks().empty(); }
  std::string name() const override { return file_->source->name(); }
  bool has_checksum() const override { return chunking_.pipeline.has_checksum(); }

  void check() const override {
    in_file(name(), [&] {
      for (const Chunk& chunk : chunks()) {
        if (!was_decoded(chunk)) decode(chunk);
      }
    });
  }

 private:
  const std::vector<Chunk>& chunks() const {
    const std::scoped_lock lock(mutex_);
    if (!chunks_) {
      chunks_ = read_chunk_index(*file_, chunking_);
      decoded_ = std::vector<std::atomic<bool>>(chunks_->size());
    }
    return *chunks_;
  }

  std::atomic<bool>& was_decoded(const Chunk& chunk) const {
    return decoded_[static_cast<std::size_t>(&chunk - chunks().data())];
  }

  Buffer decode(const Chunk& chunk) const {
    io::Job::poll();
    Buffer bytes =
        chunking_.pipeline.undo(io::fetch(*file_->source, chunk.address, chunk.stored_size),
                                chunk.skipped_filters, chunking_.chunk_size);
    was_decoded(chunk) = true;
    return bytes;
  }

  std::shared_ptr<const File> file_;
  Chunking chunking_;
  mutable ForkSafeMutex mutex_;
  mutable std::optional<std::vector<Chunk>> chunks_;
  /// For each chunk, whether it has been decoded without error, so that `check` can skip it.
  mutable std::vector<std::atomic<bool>> decoded_;
};

}  // namespace

SourcePtr chunked(std::shared_ptr<const File> file, std::shared_ptr<io::ChunkCache> cache,
                  const Chunking& chunking, SourcePtr fill) {
  using enum transforms::ChunkReads;
  return transforms::join_chunks(
      {.shape = chunking.space.shape,
       .chunk_shape = chunking.chunk_shape,
       .item_size = chunking.element_size,
       .reads = chunking.pipeline.empty() ? anywhere : whole,
       .chunks = std::make_shared<IndexedChunks>(std::move(file), chunking),
       .fill = std::move(fill),
       .cache = std::move(cache)});
}

}  // namespace tenfold::formats::hdf5
