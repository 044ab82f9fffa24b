// Chunk shapes are chosen so that each chunk is one contiguous range of the row-major data, and no
// gather is needed. `io::stream` encodes its input in parallel, in pieces of a fixed size that are
// called runs here. So each dataset is presented to it as one run for each chunk, holding the
// chunk's size and then its shuffled bytes, and each run is deflated into a zlib stream of its own.
// The chunks are written in order, followed by a version 1 B-tree that indexes them.
#include "formats/hdf5/writer/chunk.h"

#include <zlib.h>

#include <algorithm>
#include <cstring>

#include "codecs/compression/deflate.h"
#include "core/checked.h"
#include "core/shape.h"
#include "formats/hdf5/btree.h"
#include "io/stream.h"
#include "io/transform.h"
#include "kernels/planes.h"

namespace tenfold::formats::hdf5 {
namespace {

/// The bytes that `io::stream` encodes at a time. A chunk and its size prefix must fit in them.
constexpr std::uint64_t run_size = io::base_chunk_size;
constexpr std::uint64_t run_prefix_size = sizeof(std::uint64_t);

/// Maps chunks to ranges of the data. A chunk covers part of one axis, all of the later axes and
/// one step of each earlier one. A "line" is the whole of that partly covered axis, with the later
/// axes; its last chunk may be short.
class ChunkRanges {
 public:
  explicit ChunkRanges(const Outline::Dataset& dataset)
      : chunk_size_(element_count(dataset.chunk_shape) * dataset.item_size),
        line_size_(dataset.item_size) {
    for (std::size_t axis = dataset.shape.size(); axis-- > 0;) {
      line_size_ *= dataset.shape[axis];
      if (dataset.chunk_shape[axis] != dataset.shape[axis]) break;
    }
    in_line_ = ceil_div(line_size_, chunk_size_);
    count_ = dataset.size / line_size_ * in_line_;
  }

  std::uint64_t count() const { return count_; }
  std::uint64_t chunk_size() const { return chunk_size_; }
  std::uint64_t size_in_runs() const {
    return checked_mul(count_ - 1, run_size) + run_prefix_size + chunk_size_;
  }
  /// Where a chunk starts in the data, or for `count()` where the data ends.
  std::uint64_t start(std::uint64_t chunk) const {
    return chunk / in_line_ * line_size_ + chunk % in_line_ * chunk_size_;
  }

 private:
  std::uint64_t chunk_size_;
  /// The bytes in a line.
  std::uint64_t line_size_;
  /// The chunks in a line.
  std::uint64_t in_line_ = 0;
  std::uint64_t count_ = 0;
};

/// A dataset as one run for each chunk. A short chunk is padded with zeros before it is shuffled.
class ShuffledRuns final : public io::Transform {
 public:
  ShuffledRuns(const Outline::Dataset& dataset, const ChunkRanges& ranges)
      : Transform({dataset.input().source},
                  io::Operation("chunk runs", ranges.chunk_size(), dataset.item_size),
                  ranges.size_in_runs(), run_size),
        ranges_(ranges),
        item_size_(dataset.item_size) {}

 private:
  void compute(std::uint64_t offset, std::span<std::byte> out) const override {
    const std::uint64_t size = ranges_.chunk_size();
    std::vector<std::byte> plain(size);
    for (std::uint64_t at = 0; at < out.size(); at += run_size) {
      const std::uint64_t chunk = (offset + at) / run_size;
      const std::uint64_t used = ranges_.start(chunk + 1) - ranges_.start(chunk);
      inner()->read(ranges_.start(chunk), std::span(plain).first(used));
      std::ranges::fill(std::span(plain).subspan(used), std::byte{0});
      std::memcpy(&out[at], &size, run_prefix_size);
      kernels::shuffle(plain, out.subspan(at + run_prefix_size, size), item_size_);
    }
  }

  ChunkRanges ranges_;
  std::uint64_t item_size_;
};

/// Compresses the chunk in a run into a complete zlib stream.
std::string deflate_run(std::span<const std::byte> run) {
  Cursor cursor(run, "a chunk");
  const auto bytes = cursor.take(cursor.read<std::uint64_t>());
  const auto checksum = static_cast<std::uint32_t>(
      adler32_z(1, reinterpret_cast<const Bytef*>(bytes.data()), bytes.size()));
  Record stream("\x78\x9c");
  stream.text(codecs::deflate_piece(bytes)).text(codecs::deflate_end);
  return stream.u32(__builtin_bswap32(checksum)).take();
}

/// A child of a version 1 B-tree node, and the key before it.
struct IndexEntry {
  std::string key;
  Address child;
};

/// Returns the B-tree key of the chunk that starts at byte `offset` of the data. With `is_after`,
/// returns a key that sorts after that chunk, which the last node of each level ends with.
std::string chunk_key(const Outline::Dataset& dataset, std::uint64_t offset,
                      std::uint64_t stored_size, bool is_after = false) {
  Record key;
  key.u32(stored_size).u32(0);
  std::uint64_t stride = dataset.size;
  for (std::size_t axis = 0; axis < dataset.shape.size(); ++axis) {
    stride /= dataset.shape[axis];
    key.u64(offset / stride % dataset.shape[axis] + (is_after ? dataset.chunk_shape[axis] : 0));
  }
  return key.u64(is_after ? dataset.item_size : 0).take();
}

/// Writes the tree level by level, and returns its root.
Address write_index(io::Sink& sink, std::vector<IndexEntry> entries, const std::string& last_key) {
  constexpr std::uint64_t fan_out = 64;  // The superblock has no field to say otherwise.
  const std::uint64_t node_size = 24 + fan_out * 8 + (fan_out + 1) * last_key.size();
  for (unsigned level = 0; level == 0 || entries.size() > 1; ++level) {
    std::vector<IndexEntry> parents;
    for (std::uint64_t first = 0; first < entries.size(); first += fan_out) {
      const std::uint64_t end = std::min(first + fan_out, entries.size());
      const bool is_last = end == entries.size();
      const Address address = sink.position();
      Record node("TREE");
      node.u8(NodeType::chunk).u8(level).u16(end - first);
      node.u64(first == 0 ? undefined : address - node_size);
      node.u64(is_last ? undefined : address + node_size);
      for (std::uint64_t i = first; i < end; ++i) node.text(entries[i].key).u64(entries[i].child);
      sink.write(node.text(is_last ? last_key : entries[end].key).pad_to(node_size).take());
      parents.push_back({entries[first].key, address});
    }
    entries = std::move(parents);
  }
  return entries[0].child;
}

}  // namespace

void choose_chunks(Outline::Dataset& dataset) {
  constexpr std::uint64_t smallest_worthwhile = 16 << 10;
  std::uint64_t room = (run_size - run_prefix_size) / dataset.item_size;
  if (dataset.size < smallest_worthwhile || dataset.shape.empty() || room == 0) return;
  dataset.chunk_shape.assign(dataset.shape.size(), 1);
  for (std::size_t axis = dataset.shape.size(); axis-- > 0 && room != 0;) {
    const std::uint64_t length = dataset.shape[axis];
    dataset.chunk_shape[axis] = ceil_div(length, ceil_div(length, room));
    room /= length;
  }
}

std::uint64_t chunking_work(const Outline::Dataset& dataset) {
  return ChunkRanges(dataset).size_in_runs();
}

void write_chunks(std::span<Outline::Dataset> datasets, io::Sink& sink, io::Job& job) {
  std::vector<Outline::Dataset*> chosen;
  std::vector<io::Input> inputs;
  for (Outline::Dataset& dataset : datasets) {
    if (dataset.chunk_shape.empty()) continue;
    chosen.push_back(&dataset);
    inputs.push_back(
        {std::make_shared<ShuffledRuns>(dataset, ChunkRanges(dataset)), dataset.entry->name});
  }

  Outline::Dataset* current = nullptr;
  std::vector<IndexEntry> entries;
  const auto add_chunk = [&](auto, std::string_view encoded) {
    const std::uint64_t offset = ChunkRanges(*current).start(entries.size());
    entries.push_back({chunk_key(*current, offset, encoded.size()), sink.position()});
    sink.write(encoded);
  };
  const auto add_index = [&](std::size_t) {
    const std::uint64_t last = ChunkRanges(*current).start(entries.size() - 1);
    current->data =
        write_index(sink, std::exchange(entries, {}), chunk_key(*current, last, 0, true));
  };
  io::stream(inputs,
             {.encode = [](std::size_t, auto run) { return deflate_run(run); },
              .begin = [&](std::size_t i) { current = chosen[i]; },
              .chunk = add_chunk,
              .end = add_index},
             job);
}

}  // namespace tenfold::formats::hdf5
