// Chunks form a grid over the dataset, and an index says where in the file each one is. Its six
// kinds differ in how they give a chunk's place in the grid. The two B-trees store coordinates with
// each entry. The fixed and extensible arrays give only a flat position, counted in the grid of the
// dataset's maximum shape. The implicit kind stores the chunks end to end in that same order, and
// the single kind has just one chunk. Every kind is read in full into one list, sorted by row-major
// position in the grid of the current shape.
#include "formats/hdf5/chunk_index.h"

#include <algorithm>
#include <numeric>

#include "core/checked.h"
#include "core/shape.h"
#include "formats/hdf5/arrays.h"
#include "formats/hdf5/btree.h"

namespace tenfold::formats::hdf5 {
namespace {

/// Gathers the entries of an index of any kind.
class ChunkList {
 public:
  ChunkList(const File& file, const Chunking& chunking)
      : reader_(file),
        chunking_(chunking),
        grid_(chunking.grid(chunking.space.shape)),
        place_(grid_.size()) {}

  std::vector<Chunk> read() && {
    using enum Chunking::Index;
    const Address address = chunking_.start.address;
    const auto add_element = [&](std::uint64_t position, Fields& element) {
      move_to(position);
      add(parse_entry(element, 0));
    };
    if (address == undefined) return {};
    if (chunking_.index != btree1 && chunking_.index != btree2) choose_order();
    switch (chunking_.index) {
      case btree1:
        read_btree1(address);
        break;
      case single:
        add(chunking_.start);
        break;
      case implicit:
        read_implicit(address);
        break;
      case fixed_array:
        walk_fixed_array(reader_, address, add_element);
        break;
      case extensible_array:
        walk_extensible_array(reader_, address, add_element);
        break;
      case btree2:
        read_btree2(address);
        break;
    }
    std::ranges::sort(chunks_, {}, &Chunk::number);
    if (std::ranges::adjacent_find(chunks_, {}, &Chunk::number) != chunks_.end())
      reject("its index lists a chunk twice");
    return std::move(chunks_);
  }

 private:
  /// Works out how flat positions map to the grid: they count the chunks of the maximum shape in
  /// row-major order, except that an unlimited axis varies slowest.
  void choose_order() {
    const Shape& maximum = chunking_.space.maximum;
    largest_grid_ = chunking_.grid(maximum);
    order_.resize(maximum.size());
    std::iota(order_.begin(), order_.end(), 0);
    std::ranges::stable_partition(order_, [&](auto axis) { return maximum[axis] == undefined; });
  }

  /// Sets `place_` from a flat position.
  void move_to(std::uint64_t position) {
    for (std::size_t i = order_.size(); i-- > 1;) {
      place_[order_[i]] = position % largest_grid_[order_[i]];
      position /= largest_grid_[order_[i]];
    }
    place_[order_[0]] = position;
  }

  /// Parses an entry that is followed by `trailing` other bytes. The width of a filtered chunk's
  /// size field is whatever the other fields leave over.
  Chunk parse_entry(Fields& entry, std::uint64_t trailing) const {
    Chunk chunk{entry.address(), chunking_.chunk_size};
    if (chunking_.pipeline.empty()) return chunk;
    chunk.stored_size = entry.number(entry.rest().size() - trailing - sizeof(std::uint32_t));
    chunk.skipped_filters = entry.read<std::uint32_t>();
    return chunk;
  }

  void read_btree1(Address root) {
    const std::uint64_t key_size = 8 + 8 * (place_.size() + 1);
    walk_btree1(reader_, root, NodeType::chunk, key_size, [&](Fields& key, Address child) {
      const Chunk chunk{child, key.u32(), key.read<std::uint32_t>()};
      for (std::size_t axis = 0; axis < place_.size(); ++axis) {
        const std::uint64_t start = key.number(8);
        if (start % chunking_.chunk_shape[axis] != 0) reject("a chunk does not start on the grid");
        place_[axis] = start / chunking_.chunk_shape[axis];
      }
      add(chunk);
    });
  }

  void read_btree2(Address header) {
    const auto type = chunking_.pipeline.empty() ? RecordType::chunk : RecordType::filtered_chunk;
    walk_btree2(reader_, header, type, [&](Fields& record) {
      const Chunk chunk = parse_entry(record, 8 * place_.size());
      for (std::uint64_t& position : place_) position = record.number(8);
      add(chunk);
    });
  }

  void read_implicit(Address first) {
    const std::uint64_t count = element_count(largest_grid_);
    const std::uint64_t size = chunking_.chunk_size;
    reader_.file().require(first, checked_mul(count, size), "its data");
    for (std::uint64_t position = 0; position < count; ++position) {
      move_to(position);
      add({first + position * size, size});
    }
  }

  /// Adds the chunk at `place_`, unless it was never written or lies outside the current shape.
  void add(Chunk chunk) {
    if (chunk.address == undefined) return;
    for (std::size_t axis = 0; axis < place_.size(); ++axis) {
      if (place_[axis] >= grid_[axis]) return;
      chunk.number = chunk.number * grid_[axis] + place_[axis];
      const bool is_edge =
          place_[axis] == chunking_.space.shape[axis] / chunking_.chunk_shape[axis];
      if (is_edge && !chunking_.filters_edges) chunk.skipped_filters = Chunk::unfiltered;
    }
    if (chunking_.pipeline.empty()) {
      chunk.stored_size = chunking_.chunk_size;
      chunk.skipped_filters = Chunk::unfiltered;
    }
    reader_.file().require(chunk.address, chunk.stored_size, "a chunk");
    reader_.charge(sizeof(Chunk));
    chunks_.push_back(chunk);
  }

  Reader reader_;
  const Chunking& chunking_;
  Shape grid_;
  /// A chunk's position on each axis of the grid.
  Shape place_;
  Shape largest_grid_;
  /// The axes of a flat position, from the slowest to the fastest.
  std::vector<std::size_t> order_;
  std::vector<Chunk> chunks_;
};

void parse_index_type(Fields& layout, bool is_single_filtered, Chunking& chunking) {
  using enum Chunking::Index;
  chunking.index = layout.read<Chunking::Index>();
  // The parameters of an array or B-tree are skipped, since its own header repeats them.
  switch (chunking.index) {
    case single:
      if (!is_single_filtered) break;
      chunking.start.stored_size = layout.length();
      chunking.start.skipped_filters = layout.read<std::uint32_t>();
      break;
    case implicit:
      break;
    case fixed_array:
      layout.take(1);
      break;
    case extensible_array:
      layout.take(5);
      break;
    case btree2:
      layout.take(6);
      break;
    default:
      fail(ErrorKind::unsupported, "its chunk index is of the unknown type {}",
           static_cast<int>(chunking.index));
  }
}

}  // namespace

Shape Chunking::grid(const Shape& shape) const {
  Shape counts(shape.size());
  std::ranges::transform(shape, chunk_shape, counts.begin(), ceil_div);
  return counts;
}

void parse_chunking(Fields& layout, std::uint64_t version, Chunking& chunking) {
  constexpr unsigned edges_unfiltered = 0x01;
  constexpr unsigned single_filtered = 0x02;
  const Dataspace& space = chunking.space;
  const std::uint64_t flags = version >= 4 ? layout.u8() : 0;
  // The bytes of an element count as one more axis.
  Shape lengths(layout.u8());
  if (version < 3) layout.take(6);
  const std::uint64_t width = version >= 4 ? layout.u8() : 4;
  if (version < 4) chunking.start.address = layout.address();
  for (std::uint64_t& length : lengths) length = layout.number(width);

  chunking.chunk_size = chunking.start.stored_size = element_count(lengths);
  if (space.shape.empty() || lengths.size() != space.shape.size() + 1 || chunking.chunk_size == 0 ||
      lengths.back() != chunking.element_size ||
      !std::ranges::equal(space.shape, space.maximum, std::less_equal())) {
    reject("chunks of {} bytes do not fit its shape {}", to_string(lengths),
           to_string(space.shape));
  }
  lengths.pop_back();
  chunking.chunk_shape = std::move(lengths);
  chunking.filters_edges = (flags & edges_unfiltered) == 0;
  if (version < 4) return;
  parse_index_type(layout, (flags & single_filtered) != 0, chunking);
  chunking.start.address = layout.address();
}

std::vector<Chunk> read_chunk_index(const File& file, const Chunking& chunking) {
  try {
    return ChunkList(file, chunking).read();
  } catch (const Error& error) {
    // An overflow is the file's fault here, as it is when the file is opened.
    if (error.kind() != ErrorKind::invalid_argument) throw;
    reject("its chunk index is damaged: {}", error.message());
  }
}

}  // namespace tenfold::formats::hdf5
