// Reads a strided view, such as a slice or a transpose, as row-major bytes without loading its
// whole base. A range of the output is cut into boxes of whole rows. If the base is in memory,
// `kernels::gather` copies each box directly. Otherwise `read_box` reads the runs of bytes that the
// box touches, in one batch, into scratch memory, and gathers from there. It reads through short
// gaps, and halves a box that would need too much scratch memory. Where that would fetch or decode
// the same bytes again and again, `base_for` gives a copy of the base to read from. A column of a
// matrix in a file may come from a cached band of its neighbours.
#include "transforms/strided.h"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <cstdlib>
#include <mutex>
#include <numeric>
#include <ranges>

#include "core/checked.h"
#include "core/fork.h"
#include "core/shape.h"
#include "io/file.h"
#include "io/job.h"
#include "io/memory.h"
#include "io/transform.h"
#include "kernels/gather.h"
#include "stores/unpacked.h"
#include "transforms/assembly.h"
#include "transforms/chunk_grid.h"

namespace tenfold::transforms {
namespace {

using kernels::Axis;

/// A gap this short costs less to read through than a second read does.
constexpr std::uint64_t short_gap = 4096;
constexpr std::uint64_t most_scratch = 1 << 20;

std::uint64_t distance(const Axis& axis) {
  return static_cast<std::uint64_t>(std::abs(axis.in_stride));
}

std::int64_t times(std::uint64_t count, std::int64_t stride) {
  return static_cast<std::int64_t>(count) * stride;
}

/// Drops axes of length 1, and joins neighbours that step as one.
std::vector<Axis> simplify(const Strided& strided) {
  const Strides out = row_major_strides(strided.shape, strided.item_size);
  std::vector<Axis> axes;
  for (std::size_t i = 0; i < out.size(); ++i) {
    const Axis axis{strided.shape[i], strided.strides[i], out[i]};
    if (axis.length == 1) continue;
    if (!axes.empty() && axes.back().in_stride == times(axis.length, axis.in_stride)) {
      axes.back() = {axes.back().length * axis.length, axis.in_stride, axis.out_stride};
    } else {
      axes.push_back(axis);
    }
  }
  return axes;
}

/// A block of elements to read: where its first element is in the base, where that goes in the
/// output, and the length and strides of each axis.
struct Box {
  std::int64_t offset;
  std::byte* out;
  std::vector<Axis> axes;
};

/// Reads a box in the order that it is stored, through a compact copy of the runs that it touches.
void read_box(const ByteSource& base, Box box, std::uint64_t item_size) {
  std::vector<std::size_t> order(box.axes.size());
  std::iota(order.begin(), order.end(), 0);
  std::ranges::stable_sort(order, {}, [&](std::size_t i) { return distance(box.axes[i]); });

  // The axes with the shortest strides make up a run; the others repeat it.
  std::uint64_t run = item_size;
  auto outer = order.begin();
  for (; outer != order.end() && distance(box.axes[*outer]) <= run + short_gap; ++outer) {
    run += (box.axes[*outer].length - 1) * distance(box.axes[*outer]);
  }
  std::uint64_t runs = 1;
  for (auto i = outer; i != order.end(); ++i) runs *= box.axes[*i].length;

  const auto widest_first = std::views::reverse(order);
  const auto widest =
      std::ranges::find_if(widest_first, [&](auto i) { return box.axes[i].length > 1; });
  if (runs > most_scratch / (run + sizeof(ByteSource::Request)) && widest != widest_first.end()) {
    Axis& axis = box.axes[*widest];
    Box later = box;
    axis.length /= 2;
    later.axes[*widest].length -= axis.length;
    later.offset += times(axis.length, axis.in_stride);
    later.out += times(axis.length, axis.out_stride);
    if (axis.in_stride < 0) std::swap(box, later);
    read_box(base, std::move(box), item_size);
    read_box(base, std::move(later), item_size);
    return;
  }

  const io::Block scratch = io::allocate(runs * run);
  std::int64_t lowest = box.offset;
  for (const Axis& axis : box.axes)
    lowest += std::min<std::int64_t>(0, times(axis.length - 1, axis.in_stride));
  std::vector<ByteSource::Request> requests{
      {static_cast<std::uint64_t>(lowest), scratch.bytes().first(run)}};
  requests.reserve(runs);
  for (auto i = outer; i != order.end(); ++i) {
    Axis& axis = box.axes[*i];
    const std::size_t before = requests.size();
    for (std::size_t n = before; n < before * axis.length; ++n) {
      requests.push_back(
          {requests[n - before].offset + distance(axis), scratch.bytes().subspan(n * run, run)});
    }
    axis.in_stride = times(before * run, axis.in_stride < 0 ? -1 : 1);
  }
  base.read(requests);

  const std::byte* first = scratch.data.get();
  for (const Axis& axis : box.axes)
    first -= std::min<std::int64_t>(0, times(axis.length - 1, axis.in_stride));
  kernels::gather(first, box.out, std::move(box.axes), item_size);
  io::Job::poll();
}

/// If the view is a column in a file, or a few columns, and the file's cache gives a band that has
/// it, returns the view's bytes from that band. Otherwise null.
SourcePtr from_column_cache(const Strided& view, std::span<const Axis> axes) {
  constexpr std::uint64_t widest_column = 256;
  const std::uint64_t item_size = view.item_size;
  const bool has_run = std::cmp_equal(axes.back().in_stride, item_size);
  const std::uint64_t width = (has_run ? axes.back().length : 1) * item_size;
  const auto row_axes = axes.first(axes.size() - (has_run ? 1 : 0));
  const auto identity = view.base->identity();
  const io::File* file = io::File::holding(identity);
  if (file == nullptr || width > widest_column || row_axes.empty()) return nullptr;
  const std::int64_t pitch = std::ranges::min(row_axes, {}, &Axis::in_stride).in_stride;
  if (std::cmp_less(pitch, 16 * width)) return nullptr;

  io::ColumnCache::Band band;
  for (const Axis& axis : row_axes) {
    band.lengths.push_back(axis.length);
    band.strides.push_back(axis.in_stride);
  }
  // Bands start at multiples of their width, so that neighbours agree on them.
  const std::uint64_t rows = element_count(band.lengths);
  band.width = std::min(static_cast<std::uint64_t>(pitch), io::ColumnCache::largest_band / rows) /
               width * width;
  if (band.width < 4 * width) return nullptr;
  const std::uint64_t column = identity.offset + view.offset;
  const std::uint64_t lead = column % band.width / width * width;
  band.offset = column - lead;
  const auto to_last_row = static_cast<std::uint64_t>(reach_of(band.lengths, band.strides, 0).high);
  band.width = std::min(band.width, file->size() - to_last_row - band.offset);

  const auto bytes = file->cached_band(band, column, [&] {
    const io::Block block = io::allocate(rows * band.width);
    const Strides out = row_major_strides(band.lengths, band.width);
    Box box{static_cast<std::int64_t>(band.offset), block.data.get(), {}};
    for (std::size_t i = 0; i < out.size(); ++i)
      box.axes.push_back({band.lengths[i], band.strides[i], out[i]});
    read_box(*file, std::move(box), band.width);
    return block.buffer();
  });
  if (!bytes) return nullptr;
  return gather(
      {make_source(*bytes), lead, {rows}, {static_cast<std::int64_t>(band.width)}, width});
}

class StridedSource final : public io::Transform {
 public:
  StridedSource(Strided strided, std::vector<Axis> axes, std::uint64_t size)
      : Transform({strided.base}, operation_of(strided, axes), size, strided.item_size),
        strided_(std::move(strided)),
        axes_(std::move(axes)) {}

  const Strided& strided() const { return strided_; }

  bool has_checksum() const override {
    return size() >= inner()->size() && inner()->has_checksum();
  }

  Access access() const override {
    // A read should be long enough to use whole cache lines or pages of the axis stored fastest.
    const Axis& fastest =
        *std::ranges::min_element(axes_, {}, [](const Axis& axis) { return distance(axis) - 1; });
    const std::uint64_t wanted = (io::in_memory(*inner()) ? 256 : short_gap) / strided_.item_size;
    const auto covering =
        std::min(fastest.length, wanted) * static_cast<std::uint64_t>(fastest.out_stride);
    Access access = Transform::access();
    access.granularity = std::max(access.granularity, std::min<std::uint64_t>(covering, 16 << 20));
    if (rereads_dearly()) access.granularity = size();
    return access;
  }

 private:
  static io::Operation operation_of(const Strided& strided, const std::vector<Axis>& axes) {
    io::Operation operation("gather", strided.item_size, strided.offset);
    for (const Axis& axis : axes)
      operation.parameters.insert(operation.parameters.end(),
                                  {axis.length, static_cast<std::uint64_t>(axis.in_stride)});
    return operation;
  }

  void compute(std::uint64_t offset, std::span<std::byte> out) const override {
    if (const SourcePtr column = from_column_cache(strided_, axes_))
      return column->read(offset, out);
    read_range(*base_for(out.size()), 0, static_cast<std::int64_t>(strided_.offset), offset, out);
  }

  /// Whether reading the view in pieces goes over its base again for each, and that costs a
  /// download or starts a decoder over.
  bool rereads_dearly() const {
    const Access base = inner()->access();
    const bool is_in_order = std::ranges::is_sorted(axes_, std::greater(), &Axis::in_stride);
    if (base.sequential) return !is_in_order || axes_.back().in_stride < 0;
    return base.granularity >= 1 << 20 && !std::ranges::is_sorted(axes_, std::greater(), distance);
  }

  /// What a read of `count` bytes should take them from.
  SourcePtr base_for(std::uint64_t count) const {
    const std::scoped_lock lock(mutex_);
    const bool starts_a_pass =
        count >= most_scratch && count < size() && size() >= inner()->size() / 2;
    if (!copy_ && starts_a_pass && rereads_dearly()) {
      copy_ = stores::local_copy(*inner());
      unread_ = size();
    }
    if (!copy_) return inner();
    unread_ -= std::min(unread_, count);
    return unread_ == 0 ? std::exchange(copy_, nullptr) : copy_;
  }

  /// Reads from `begin` bytes into the sub-array whose axes start at `depth`: the end of one of
  /// its rows, a box of whole rows, and the start of another.
  void read_range(const ByteSource& base, std::size_t depth, std::int64_t origin,
                  std::uint64_t begin, std::span<std::byte> out) const {
    const Axis& axis = axes_[depth];
    const auto row = static_cast<std::uint64_t>(axis.out_stride);
    while (!out.empty()) {
      const std::int64_t offset = origin + times(begin / row, axis.in_stride);
      std::uint64_t count = out.size() / row * row;
      if (begin % row != 0 || count == 0) {
        count = std::min(out.size(), row - begin % row);
        read_range(base, depth + 1, offset, begin % row, out.first(count));
      } else {
        Box box{
            offset, out.data(), {axes_.begin() + static_cast<std::ptrdiff_t>(depth), axes_.end()}};
        box.axes[0].length = count / row;
        if (const auto memory = io::in_memory(base)) {
          kernels::gather(memory->data() + offset, box.out, std::move(box.axes),
                          strided_.item_size);
        } else {
          read_box(base, std::move(box), strided_.item_size);
        }
      }
      begin += count;
      out = out.subspan(count);
    }
  }

  Strided strided_;
  std::vector<Axis> axes_;
  mutable ForkSafeMutex mutex_{[this] { abandon(copy_, unread_); }};
  /// A copy of the base. It goes once as many bytes as the view has were read through it.
  mutable SourcePtr copy_;
  mutable std::uint64_t unread_ = 0;
};

}  // namespace

SourcePtr gather(Strided strided) {
  if (strided.strides.size() != strided.shape.size()) {
    fail(ErrorKind::invalid_argument, "{} strides do not fit the shape {}", strided.strides.size(),
         to_string(strided.shape));
  }
  const auto size = static_cast<std::uint64_t>(
      checked_mul(static_cast<std::int64_t>(element_count(strided.shape)),
                  static_cast<std::int64_t>(strided.item_size)));
  if (size == 0) return io::subrange(std::move(strided.base), 0, 0);

  const Reach reach = reach_of(strided.shape, strided.strides, strided.item_size);
  const std::uint64_t below = 0 - static_cast<std::uint64_t>(reach.low);
  if (below > strided.offset ||
      !fits(strided.offset, static_cast<std::uint64_t>(reach.high), strided.base->size())) {
    fail(ErrorKind::invalid_argument,
         "shape {} with byte strides [{}] from offset {} reaches outside its {} bytes",
         to_string(strided.shape), fmt::join(strided.strides, ", "), strided.offset,
         strided.base->size());
  }
  if (SourcePtr box = crop_assembly(strided)) return box;
  if (SourcePtr box = crop_chunks(strided)) return box;
  if (is_row_major(strided.shape, strided.strides, strided.item_size)) {
    return io::subrange(std::move(strided.base), strided.offset, size);
  }
  strided.base = io::subrange(std::move(strided.base), strided.offset - below,
                              below + static_cast<std::uint64_t>(reach.high));
  strided.offset = below;
  auto axes = simplify(strided);
  return std::make_shared<StridedSource>(std::move(strided), std::move(axes), size);
}

const Strided* strided_under(const ByteSource& source, const Shape& shape,
                             std::uint64_t item_size) {
  if (typeid(source) != typeid(StridedSource)) return nullptr;
  const Strided& strided = static_cast<const StridedSource&>(source).strided();
  return strided.shape == shape && strided.item_size == item_size ? &strided : nullptr;
}

Strided as_strided(const SourcePtr& source, const Shape& shape, std::uint64_t item_size) {
  if (const Strided* strided = strided_under(*source, shape, item_size)) return *strided;
  return {source, 0, shape, row_major_strides(shape, item_size), item_size};
}

}  // namespace tenfold::transforms
