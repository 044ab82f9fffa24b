// A chunked dataset is cut into a grid of equal boxes, the chunks, each stored and filtered on its
// own; those at the far edges may reach past the dataset. Callers ask for ranges of row-major
// bytes, and a range usually crosses many chunks. So a read splits its range into a few boxes,
// finds the chunks that each box overlaps, and copies each overlap out with a strided gather. A
// "position" is a coordinate in the dataset, and a "place" is one in the grid of chunks. A filtered
// chunk can only be decoded whole, so one that is partly read is cached for later reads.
#include "formats/hdf5/chunked.h"

#include <algorithm>
#include <atomic>
#include <mutex>
#include <optional>

#include "core/checked.h"
#include "core/fork.h"
#include "io/job.h"
#include "io/source.h"
#include "kernels/gather.h"

namespace tenfold::formats::hdf5 {
namespace {

class Repeated final : public ByteSource {
 public:
  Repeated(Buffer element, std::uint64_t size) : element_(std::move(element)), size_(size) {}

  std::uint64_t size() const override { return size_; }

 private:
  void do_read(std::uint64_t offset, std::span<std::byte> out) const override {
    if (element_.empty()) {
      std::ranges::fill(out, std::byte{0});
      return;
    }
    std::size_t done = std::min(element_.size(), out.size());
    for (std::size_t i = 0; i < done; ++i)
      out[i] = element_.bytes()[(offset + i) % element_.size()];
    for (; done < out.size(); done *= 2)
      std::ranges::copy(out.first(std::min(done, out.size() - done)), &out[done]);
  }

  Buffer element_;
  std::uint64_t size_;
};

/// Moves `place` to the next one, in row-major order, of the box from `first` to `last` inclusive.
/// Returns false if it was at the last.
bool advance(Shape& place, const Shape& first, const Shape& last) {
  for (std::size_t axis = place.size(); axis-- > 0;) {
    if (place[axis]++ != last[axis]) return true;
    place[axis] = first[axis];
  }
  return false;
}

/// The last axis is counted in bytes rather than elements, so that a read may start or end inside
/// an element.
class Chunked final : public ByteSource {
 public:
  Chunked(std::shared_ptr<const File> file, std::shared_ptr<io::ChunkCache> cache,
          Chunking chunking, SourcePtr fill)
      : file_(std::move(file)),
        cache_(std::move(cache)),
        owner_(cache_->new_owner()),
        chunking_(std::move(chunking)),
        fill_(std::move(fill)) {
    const Shape& shape = chunking_.space.shape;
    axes_.resize(shape.size());
    std::uint64_t stride = 1;
    std::uint64_t chunk_stride = 1;
    for (std::size_t i = shape.size(); i-- > 0;) {
      const std::uint64_t unit = i + 1 == shape.size() ? chunking_.element_size : 1;
      const Axis axis{shape[i] * unit, chunking_.chunk_shape[i] * unit, stride, chunk_stride};
      const std::uint64_t covered = std::min(axis.length, axis.chunk_length);
      if (covered > 1) band_size_ = covered * stride;
      axes_[i] = axis;
      stride *= axis.length;
      chunk_stride *= axis.chunk_length;
      chunk_count_ *= ceil_div(axis.length, axis.chunk_length);
    }
  }

  std::uint64_t size() const override { return fill_->size(); }
  std::string name() const override { return file_->source->name(); }
  bool has_checksum() const override { return chunking_.pipeline.has_checksum(); }

  Access access() const override {
    // Threads that read parts of one long band would all need the same chunks, and would only wait
    // for each other to decode them.
    constexpr std::uint64_t longest_shared_band = 16 << 20;
    const bool is_filtered = !chunking_.pipeline.empty();
    return {.sequential = is_filtered && band_size_ > longest_shared_band,
            .granularity = band_size_};
  }

  void check() const override {
    if (!has_checksum()) return;
    in_file(name(), [&] {
      for (const Chunk& chunk : chunks()) {
        if (!was_decoded(chunk)) decode(chunk);
      }
    });
  }

 private:
  /// One axis of the dataset and of a chunk. The strides are in bytes.
  struct Axis {
    std::uint64_t length;
    std::uint64_t chunk_length;
    std::uint64_t stride;
    std::uint64_t chunk_stride;
  };

  /// The part of a box that lies in one chunk.
  struct Overlap {
    /// The chunk's `Chunk::number`.
    std::uint64_t number = 0;
    /// The offset of the overlap's first byte in the decoded chunk.
    std::uint64_t in_chunk = 0;
    /// The offset of the same byte in the dataset.
    std::uint64_t in_dataset = 0;
    /// The bytes of the chunk from the overlap's first to its last, gaps included.
    std::uint64_t reach = 1;
    /// The bytes in the overlap itself.
    std::uint64_t size = 1;
    /// The bytes of the whole chunk that lie in the dataset.
    std::uint64_t useful = 1;
    std::vector<kernels::Axis> axes{};
  };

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

  void do_read(std::uint64_t offset, std::span<std::byte> out) const override {
    Shape first(axes_.size());
    Shape last(axes_.size());
    while (!out.empty()) {
      // The largest box that starts here: some steps along one axis, and all of those after it.
      const auto along = std::ranges::find_if(axes_, [&](const Axis& axis) {
        return offset % axis.stride == 0 && axis.stride <= out.size();
      });
      const std::uint64_t steps = std::min(out.size() / along->stride,
                                           along->length - offset / along->stride % along->length);
      const std::uint64_t size = steps * along->stride;
      for (std::size_t i = 0; i < axes_.size(); ++i) {
        first[i] = offset / axes_[i].stride % axes_[i].length;
        last[i] = (offset + size - 1) / axes_[i].stride % axes_[i].length;
      }
      read_box(first, last, offset, out.first(size));
      offset += size;
      out = out.subspan(size);
    }
  }

  /// Fills `out` with the box from position `first` to `last` inclusive, which must be the
  /// contiguous range of the dataset that starts at `offset`.
  void read_box(const Shape& first, const Shape& last, std::uint64_t offset,
                std::span<std::byte> out) const {
    const auto place_of = [&](Shape position) {
      for (std::size_t i = 0; i < axes_.size(); ++i) position[i] /= axes_[i].chunk_length;
      return position;
    };
    const Shape first_place = place_of(first);
    const Shape last_place = place_of(last);
    const std::vector<Chunk>& written = chunks();
    if (written.size() != chunk_count_) fill_->read(offset, out);
    if (written.empty()) return;

    std::uint64_t cached = 0;
    Shape place = first_place;
    do {
      Overlap overlap = overlap_of(place, first, last);
      const auto chunk = std::ranges::lower_bound(written, overlap.number, {}, &Chunk::number);
      if (chunk == written.end() || chunk->number != overlap.number) continue;
      const Buffer bytes = bytes_in(*chunk, overlap, cached);
      kernels::gather(bytes.data(), &out[overlap.in_dataset - offset], std::move(overlap.axes), 1);
    } while (advance(place, first_place, last_place));
  }

  Overlap overlap_of(const Shape& place, const Shape& first, const Shape& last) const {
    Overlap overlap;
    overlap.axes.reserve(axes_.size());
    for (std::size_t i = 0; i < axes_.size(); ++i) {
      const Axis& axis = axes_[i];
      const std::uint64_t start = place[i] * axis.chunk_length;
      const std::uint64_t end = std::min(start + axis.chunk_length, axis.length);
      const std::uint64_t from = std::max(start, first[i]);
      const std::uint64_t count = std::min(end, last[i] + 1) - from;
      overlap.number = overlap.number * ceil_div(axis.length, axis.chunk_length) + place[i];
      overlap.in_chunk += (from - start) * axis.chunk_stride;
      overlap.in_dataset += from * axis.stride;
      overlap.reach += (count - 1) * axis.chunk_stride;
      overlap.size *= count;
      overlap.useful *= end - start;
      overlap.axes.push_back({count, static_cast<std::int64_t>(axis.chunk_stride),
                              static_cast<std::int64_t>(axis.stride)});
    }
    return overlap;
  }

  /// Returns the decoded chunk from the overlap's first byte to its last. `cached` counts the bytes
  /// that the current box has put in the cache. Once those fill it, the box's other chunks bypass
  /// the cache, or they would evict the first ones before the next read could use them.
  Buffer bytes_in(const Chunk& chunk, const Overlap& overlap, std::uint64_t& cached) const {
    if (chunking_.pipeline.empty())
      return io::fetch(*file_->source, chunk.address + overlap.in_chunk, overlap.reach);
    // Two bands, since a read may straddle them.
    const std::uint64_t capacity = 2 * std::clamp<std::uint64_t>(band_size_, 16 << 20, 128 << 20);
    const std::uint64_t cost = chunking_.chunk_size + io::ChunkCache::overhead;
    if (overlap.size == overlap.useful || (cached != 0 && cached + cost > capacity))
      return decode(chunk).slice(overlap.in_chunk, overlap.reach);
    cached += cost;
    const io::ChunkCache::Use use{
        {owner_, chunk.number}, cost, overlap.useful, overlap.size, capacity};
    return cache_->get(use, [&] { return decode(chunk); }).slice(overlap.in_chunk, overlap.reach);
  }

  std::shared_ptr<const File> file_;
  std::shared_ptr<io::ChunkCache> cache_;
  std::uint64_t owner_;
  Chunking chunking_;
  SourcePtr fill_;
  std::vector<Axis> axes_;
  std::uint64_t chunk_count_ = 1;
  /// The bytes in a band: the shortest contiguous range of the dataset that is made of whole
  /// chunks. In a matrix, that is typically one row of chunks.
  std::uint64_t band_size_ = 1;

  mutable ForkSafeMutex mutex_;
  mutable std::optional<std::vector<Chunk>> chunks_;
  /// For each chunk, whether it has been decoded without error, so that `check` can skip it.
  mutable std::vector<std::atomic<bool>> decoded_;
};

}  // namespace

SourcePtr repeated(Buffer element, std::uint64_t size) {
  return std::make_shared<Repeated>(std::move(element), size);
}

SourcePtr chunked(std::shared_ptr<const File> file, std::shared_ptr<io::ChunkCache> cache,
                  Chunking chunking, SourcePtr fill) {
  return std::make_shared<Chunked>(std::move(file), std::move(cache), std::move(chunking),
                                   std::move(fill));
}

}  // namespace tenfold::formats::hdf5
