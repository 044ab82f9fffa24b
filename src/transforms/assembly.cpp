// Reads an array that is stored as boxes, such as the shards of a distributed checkpoint. A piece
// is row-major like the whole, so any byte range of the whole needs just one byte range of each
// piece, which `bytes_before` finds. Those bytes are contiguous in the whole only in runs, so a
// range that spans several runs is read into scratch memory and copied out run by run. Slicing a
// box makes a new assembly of only the pieces that it meets.
#include "transforms/assembly.h"

#include <algorithm>
#include <cstring>
#include <map>
#include <optional>
#include <typeinfo>

#include "core/checked.h"
#include "core/dtype.h"
#include "core/shape.h"
#include "io/job.h"
#include "io/memory.h"
#include "io/source.h"
#include "transforms/elements.h"

namespace tenfold::transforms {
namespace {

class Assembly final : public ByteSource {
 public:
  Assembly(Shape shape, std::uint64_t item_size, std::vector<Piece> pieces)
      : shape_(std::move(shape)),
        item_size_(item_size),
        size_(
            static_cast<std::uint64_t>(checked_mul(static_cast<std::int64_t>(element_count(shape_)),
                                                   static_cast<std::int64_t>(item_size)))),
        strides_(row_major_strides(shape_, item_size)),
        pieces_(std::move(pieces)) {
    std::ranges::sort(pieces_, {}, &Piece::start);
    std::uint64_t end = 0;
    for (const Piece& piece : pieces_) {
      end = std::max(end, position_of(piece, piece.source->size() - 1) + 1);
      extents_.push_back({position_of(piece, 0), end});
      sources_.push_back(piece.source);
    }
  }

  std::uint64_t size() const override { return size_; }
  std::span<const SourcePtr> inputs() const override { return sources_; }
  bool has_checksum() const override {
    return std::ranges::any_of(sources_, &ByteSource::has_checksum);
  }
  void check() const override { std::ranges::for_each(sources_, &ByteSource::check); }
  /// Asks only the first piece: the pieces are stored alike, and asking all could open many files.
  Access access() const override { return pieces_[0].source->access(); }

  SourcePtr crop(const Strided& strided) const {
    const auto box = box_of(strided, shape_, item_size_);
    if (!box) return nullptr;
    std::vector<Piece> parts;
    for (const Piece& piece : pieces_) {
      if (auto part = overlap(piece, *box)) parts.push_back(*std::move(part));
    }
    return assemble(box->shape, item_size_, std::move(parts));
  }

 private:
  /// `begin` is where a piece starts in the whole. `end` is the furthest end of that piece and all
  /// earlier ones, so it never decreases and can be searched by bisection.
  struct Bounds {
    std::uint64_t begin;
    std::uint64_t end;
  };

  /// The range of one piece that a request needs.
  struct Share {
    const Request* request;
    std::uint64_t offset;
    std::uint64_t size;
  };

  std::uint64_t stride(std::size_t axis) const {
    return static_cast<std::uint64_t>(strides_[axis]);
  }

  /// Where a byte of the piece is in the whole.
  std::uint64_t position_of(const Piece& piece, std::uint64_t offset) const {
    std::uint64_t position = offset % item_size_;
    offset /= item_size_;
    for (std::size_t axis = shape_.size(); axis-- > 0; offset /= piece.shape[axis])
      position += (piece.start[axis] + offset % piece.shape[axis]) * stride(axis);
    return position;
  }

  /// How many bytes of the piece come before a position in the whole.
  std::uint64_t bytes_before(const Piece& piece, std::uint64_t position) const {
    std::uint64_t count = 0;
    std::uint64_t slab = piece.source->size();
    for (std::size_t axis = 0; axis < shape_.size(); position %= stride(axis++)) {
      const std::uint64_t coordinate = position / stride(axis);
      if (coordinate < piece.start[axis]) return count;
      if (coordinate >= piece.start[axis] + piece.shape[axis]) return count + slab;
      slab /= piece.shape[axis];
      count += (coordinate - piece.start[axis]) * slab;
    }
    return count + position;
  }

  /// Returns the length of the piece's runs: the stretches of bytes that are contiguous in the
  /// whole.
  std::uint64_t run_of(const Piece& piece) const {
    std::size_t axis = shape_.size() - 1;
    while (axis > 0 && piece.shape[axis] == shape_[axis]) --axis;
    return piece.shape[axis] * stride(axis);
  }

  void do_read(std::uint64_t offset, std::span<std::byte> out) const override {
    const Request request{offset, out};
    do_read_batch({&request, 1});
  }

  void do_read_batch(std::span<const Request> requests) const override {
    std::map<std::size_t, std::vector<Share>> shares;
    for (const Request& request : requests) {
      const std::uint64_t end = request.offset + request.out.size();
      auto extent = std::ranges::upper_bound(extents_, request.offset, {}, &Bounds::end);
      for (; extent != extents_.end() && extent->begin < end; ++extent) {
        const auto i = static_cast<std::size_t>(extent - extents_.begin());
        const std::uint64_t offset = bytes_before(pieces_[i], request.offset);
        if (const std::uint64_t count = bytes_before(pieces_[i], end) - offset; count != 0)
          shares[i].push_back({&request, offset, count});
      }
    }
    for (const auto& [i, of_piece] : shares) read_piece(pieces_[i], of_piece);
  }

  /// Reads a piece's shares in one batch. A share inside one run is read straight into its place;
  /// any other goes through scratch memory.
  void read_piece(const Piece& piece, std::span<const Share> shares) const {
    const std::uint64_t run = run_of(piece);
    const auto is_split = [&](const Share& share) { return share.offset % run + share.size > run; };
    const auto place_of = [&](const Share& share, std::uint64_t offset) {
      return share.request->out.subspan(position_of(piece, offset) - share.request->offset);
    };
    std::uint64_t copied = 0;
    for (const Share& share : shares) copied += is_split(share) ? share.size : 0;
    const io::Block scratch = io::allocate(copied);

    std::vector<Request> reads;
    reads.reserve(shares.size());
    std::span<std::byte> room = scratch.bytes();
    for (const Share& share : shares) {
      const auto out = is_split(share) ? room : place_of(share, share.offset);
      reads.push_back({share.offset, out.first(share.size)});
      if (is_split(share)) room = room.subspan(share.size);
    }
    piece.source->read(reads);

    for (std::size_t i = 0; i < shares.size(); ++i) {
      if (!is_split(shares[i])) continue;
      for (auto [offset, rest] = reads[i]; !rest.empty();) {
        const std::uint64_t count = std::min(rest.size(), run - offset % run);
        std::memcpy(place_of(shares[i], offset).data(), rest.data(), count);
        offset += count;
        rest = rest.subspan(count);
      }
    }
    io::Job::poll();
  }

  /// Returns the part of `piece` inside `box`, placed relative to the box, or nullopt if there is
  /// none.
  std::optional<Piece> overlap(const Piece& piece, const Piece& box) const {
    Strided within{piece.source, 0, {}, row_major_strides(piece.shape, item_size_), item_size_};
    Shape start;
    for (std::size_t axis = 0; axis < shape_.size(); ++axis) {
      const std::uint64_t low = std::max(piece.start[axis], box.start[axis]);
      const std::uint64_t high =
          std::min(piece.start[axis] + piece.shape[axis], box.start[axis] + box.shape[axis]);
      if (low >= high) return std::nullopt;
      start.push_back(low - box.start[axis]);
      within.shape.push_back(high - low);
      within.offset += (low - piece.start[axis]) * static_cast<std::uint64_t>(within.strides[axis]);
    }
    return Piece{std::move(start), within.shape, gather(within)};
  }

  Shape shape_;
  std::uint64_t item_size_;
  std::uint64_t size_;
  Strides strides_;
  std::vector<Piece> pieces_;
  std::vector<SourcePtr> sources_;
  std::vector<Bounds> extents_;
};

}  // namespace

SourcePtr assemble(Shape shape, std::uint64_t item_size, std::vector<Piece> pieces) {
  if (pieces.empty()) return make_source({});
  if (pieces.size() == 1) return pieces[0].source;
  return std::make_shared<Assembly>(std::move(shape), item_size, std::move(pieces));
}

Tensor join_pieces(const Shape& shape, DType dtype, std::vector<Piece> pieces) {
  check_tiling(shape, pieces);
  for (Piece& piece : pieces)
    piece.source = unpack(piece.source, dtype, element_count(piece.shape));
  const SourcePtr whole = assemble(shape, item_size(dtype), std::move(pieces));
  return {shape, Part{.dtype = dtype, .source = pack(whole, dtype)}};
}

SourcePtr crop_assembly(const Strided& strided) {
  const ByteSource& base = *strided.base;
  return typeid(base) == typeid(Assembly) ? static_cast<const Assembly&>(base).crop(strided)
                                          : nullptr;
}

}  // namespace tenfold::transforms
