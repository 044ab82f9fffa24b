// Callers ask for ranges of row-major bytes, and a range usually crosses many chunks. So a read
// splits its range into a few boxes, finds the chunks that each box overlaps, and copies each
// overlap out with a strided gather. A "position" is a coordinate in the array, and a "place" is
// one in the grid of chunks. The last axis is counted in bytes rather than elements, so that a read
// may start or end inside an element.
#include "transforms/chunk_grid.h"

#include <algorithm>
#include <atomic>
#include <typeinfo>

#include "core/checked.h"
#include "core/shape.h"
#include "io/job.h"
#include "io/source.h"
#include "kernels/gather.h"
#include "transforms/tiling.h"

namespace tenfold::transforms {
namespace {

/// The cache holds two bands of up to this size, since a read may straddle them.
constexpr std::uint64_t longest_cached_band = 128 << 20;

/// A box of a chunked array: all of it, or a slice.
class ChunkWindow final : public ByteSource {
 public:
  ChunkWindow(std::shared_ptr<const ChunkGrid> grid, std::uint64_t owner, Piece box)
      : grid_(std::move(grid)), owner_(owner), box_(std::move(box)), axes_(box_.shape.size()) {
    for (std::size_t i = axes_.size(); i-- > 0;) {
      const std::uint64_t unit = i + 1 == axes_.size() ? grid_->item_size : 1;
      const Axis axis{.start = box_.start[i] * unit,
                      .length = box_.shape[i] * unit,
                      .array_length = grid_->shape[i] * unit,
                      .chunk_length = grid_->chunk_shape[i] * unit,
                      .stride = size_,
                      .chunk_stride = chunk_size_};
      const std::uint64_t covered = std::min(axis.length, axis.chunk_length);
      if (covered > 1) band_size_ = covered * axis.stride;
      axes_[i] = axis;
      size_ *= axis.length;
      chunk_size_ *= axis.chunk_length;
    }
  }

  std::uint64_t size() const override { return size_; }
  std::string name() const override { return grid_->chunks->name(); }
  bool has_checksum() const override {
    return box_.shape == grid_->shape && grid_->chunks->has_checksum();
  }
  void check() const override {
    if (has_checksum()) grid_->chunks->check();
  }

  Access access() const override {
    if (grid_->reads == ChunkReads::forwards) return {.sequential = true};
    if (grid_->reads == ChunkReads::anywhere)
      return {.granularity = std::min<std::uint64_t>(band_size_, 16 << 20)};
    return {.sequential = band_size_ > longest_cached_band, .granularity = band_size_};
  }

  SourcePtr crop(const Strided& strided) const {
    auto box = box_of(strided, box_.shape, grid_->item_size);
    if (!box) return nullptr;
    for (std::size_t i = 0; i < axes_.size(); ++i) box->start[i] += box_.start[i];
    return std::make_shared<ChunkWindow>(grid_, owner_, *std::move(box));
  }

 private:
  /// One axis of the window, the array and a chunk. The strides are in bytes.
  struct Axis {
    std::uint64_t start;
    std::uint64_t length;
    std::uint64_t array_length;
    std::uint64_t chunk_length;
    std::uint64_t stride;
    std::uint64_t chunk_stride;
  };

  /// The part of a box that lies in one chunk.
  struct Overlap {
    std::uint64_t number = 0;
    /// The offsets of its first byte in the decoded chunk, and in the window.
    std::uint64_t in_chunk = 0;
    std::uint64_t in_window = 0;
    /// The bytes from its first to its last in each, gaps included.
    std::uint64_t chunk_reach = 1;
    std::uint64_t window_reach = 1;
    /// The bytes in the overlap itself.
    std::uint64_t size = 1;
    /// The bytes of the whole chunk that lie in the array, and whether it has the last of those.
    std::uint64_t useful = 1;
    bool ends_chunk = true;
    std::vector<kernels::Axis> axes{};
  };

  void do_read(std::uint64_t offset, std::span<std::byte> out) const override {
    if (grid_->chunks->is_empty()) return grid_->fill->read(offset, out);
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
        first[i] = axes_[i].start + offset / axes_[i].stride % axes_[i].length;
        last[i] = axes_[i].start + (offset + size - 1) / axes_[i].stride % axes_[i].length;
      }
      read_box(first, last, offset, out.first(size));
      offset += size;
      out = out.subspan(size);
    }
  }

  /// Fills `out` with the box from position `first` to `last` inclusive, which must be the
  /// contiguous range of the window that starts at `offset`.
  void read_box(const Shape& first, const Shape& last, std::uint64_t offset,
                std::span<std::byte> out) const {
    Shape counts;
    for (std::size_t i = 0; i < axes_.size(); ++i)
      counts.push_back(last[i] / axes_[i].chunk_length - first[i] / axes_[i].chunk_length + 1);
    const std::uint64_t count = element_count(counts);
    // Threads that read neighbouring parts of one band need the same chunks. Every other part
    // takes them backwards, so that each decodes a half and neither waits for the other.
    const bool is_backwards = grid_->reads == ChunkReads::whole &&
                              band_size_ <= longest_cached_band && offset / out.size() % 2 == 1;
    std::atomic<std::uint64_t> cached = 0;
    io::Job::wait_for_all(count, [&](std::size_t turn) {
      Shape place(axes_.size());
      std::uint64_t rest = is_backwards ? count - 1 - turn : turn;
      for (std::size_t i = axes_.size(); i-- > 0; rest /= counts[i])
        place[i] = first[i] / axes_[i].chunk_length + rest % counts[i];
      Overlap overlap = overlap_of(place, first, last);
      const auto target = out.subspan(overlap.in_window - offset, overlap.window_reach);
      read_overlap(std::move(overlap), target, cached);
    });
  }

  Overlap overlap_of(const Shape& place, const Shape& first, const Shape& last) const {
    Overlap overlap;
    overlap.axes.reserve(axes_.size());
    for (std::size_t i = 0; i < axes_.size(); ++i) {
      const Axis& axis = axes_[i];
      const std::uint64_t start = place[i] * axis.chunk_length;
      const std::uint64_t end = std::min(start + axis.chunk_length, axis.array_length);
      const std::uint64_t from = std::max(start, first[i]);
      const std::uint64_t count = std::min(end, last[i] + 1) - from;
      overlap.number = overlap.number * ceil_div(axis.array_length, axis.chunk_length) + place[i];
      overlap.in_chunk += (from - start) * axis.chunk_stride;
      overlap.in_window += (from - axis.start) * axis.stride;
      overlap.chunk_reach += (count - 1) * axis.chunk_stride;
      overlap.window_reach += (count - 1) * axis.stride;
      overlap.size *= count;
      overlap.useful *= end - start;
      overlap.ends_chunk &= from + count == end;
      overlap.axes.push_back({count, static_cast<std::int64_t>(axis.chunk_stride),
                              static_cast<std::int64_t>(axis.stride)});
    }
    return overlap;
  }

  /// `out` runs from the overlap's first byte to its last.
  void read_overlap(Overlap overlap, std::span<std::byte> out,
                    std::atomic<std::uint64_t>& cached) const {
    const SourcePtr chunk = open_chunk(overlap, cached);
    if (!chunk) {
      const Buffer row =
          io::fetch(*grid_->fill, overlap.in_window % grid_->item_size, overlap.axes.back().length);
      for (std::size_t i = 0; i + 1 < axes_.size(); ++i) overlap.axes[i].in_stride = 0;
      return kernels::gather(row.data(), out.data(), std::move(overlap.axes), 1);
    }
    if (overlap.size == overlap.chunk_reach && overlap.size == overlap.window_reach) {
      chunk->read(overlap.in_chunk, out);
    } else {
      const Buffer bytes = io::fetch(*chunk, overlap.in_chunk, overlap.chunk_reach);
      kernels::gather(bytes.data(), out.data(), std::move(overlap.axes), 1);
    }
    // A stream is checked, and its memory freed, only at its end, which may lie past the array's.
    if (grid_->reads == ChunkReads::forwards && overlap.ends_chunk &&
        overlap.in_chunk + overlap.chunk_reach != chunk_size_)
      io::fetch(*chunk, chunk_size_ - 1, 1);
  }

  /// Returns a source that the overlap can be read from, or null if the chunk was never written.
  /// `cached` counts the bytes that the current box has put in the cache. Once those fill it, the
  /// box's other chunks bypass the cache, or they would evict the first ones before the next read
  /// could use them.
  SourcePtr open_chunk(const Overlap& overlap, std::atomic<std::uint64_t>& cached) const {
    if (grid_->reads != ChunkReads::whole || overlap.size == chunk_size_)
      return grid_->chunks->open(overlap.number);
    const auto decode = [&] {
      const SourcePtr chunk = grid_->chunks->open(overlap.number);
      return chunk ? io::fetch(*chunk, 0, chunk_size_) : Buffer();
    };
    const std::uint64_t capacity =
        2 * std::clamp<std::uint64_t>(band_size_, 16 << 20, longest_cached_band);
    const std::uint64_t cost = chunk_size_ + io::ChunkCache::overhead;
    const bool is_all = overlap.size == overlap.useful;
    const std::uint64_t before = is_all ? 0 : cached.fetch_add(cost);
    const io::ChunkCache::Use use{
        {owner_, overlap.number}, cost, overlap.useful, overlap.size, capacity};
    Buffer bytes = is_all || (before != 0 && before + cost > capacity)
                       ? decode()
                       : grid_->cache->get(use, decode);
    return bytes.empty() ? nullptr : make_source(std::move(bytes));
  }

  std::shared_ptr<const ChunkGrid> grid_;
  /// The array's number in the cache.
  std::uint64_t owner_;
  Piece box_;
  std::vector<Axis> axes_;
  std::uint64_t size_ = 1;
  std::uint64_t chunk_size_ = 1;
  /// The bytes in a band: the shortest contiguous range of the window that is made of whole chunks.
  /// In a matrix, that is typically one row of chunks.
  std::uint64_t band_size_ = 1;
};

}  // namespace

SourcePtr join_chunks(ChunkGrid grid) {
  Piece all{Shape(grid.shape.size()), grid.shape};
  const std::uint64_t owner = grid.cache->new_owner();
  return std::make_shared<ChunkWindow>(std::make_shared<const ChunkGrid>(std::move(grid)), owner,
                                       std::move(all));
}

SourcePtr crop_chunks(const Strided& strided) {
  const ByteSource& base = *strided.base;
  if (typeid(base) != typeid(ChunkWindow) ||
      is_row_major(strided.shape, strided.strides, strided.item_size))
    return nullptr;
  return static_cast<const ChunkWindow&>(base).crop(strided);
}

}  // namespace tenfold::transforms
