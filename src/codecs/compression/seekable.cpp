// Random access to compressed data. The stream is a series of independent frames, and ends with a
// table of their sizes, which is loaded at the first read. Every frame but the last decodes to the
// same size, so a division finds the frame for an offset. Whole frames are decoded straight into
// the output; the latest frame that was read in part is kept for the next read.
#include "codecs/compression/seekable.h"

#include <algorithm>
#include <mutex>
#include <vector>

#include "core/cursor.h"
#include "core/fork.h"
#include "io/memory.h"
#include "io/transform.h"

namespace tenfold::codecs {
namespace {

constexpr std::uint32_t skippable_magic = 0x184d2a5e;
constexpr std::uint32_t seekable_magic = 0x8f92eab1;
constexpr std::uint64_t table_head = 8;
constexpr std::uint64_t table_foot = 9;
constexpr std::uint64_t largest_frame = 16 << 20;

struct Frames {
  /// The decoded size of every frame but the last.
  std::uint64_t content_size = 0;
  /// Where each frame starts in the stream, and then where the last one ends.
  std::vector<std::uint64_t> offsets{0};
};

Frames read_seek_table(const ByteSource& stream, std::uint64_t size) {
  if (stream.size() < table_head + table_foot) reject("the compressed data has no seek table");
  const Buffer last = io::fetch(stream, stream.size() - table_foot, table_foot);
  Cursor foot(last.bytes(), "the seek table");
  const std::uint64_t count = foot.read<std::uint32_t>();
  const unsigned flags = foot.read<std::uint8_t>();
  const std::uint64_t entry_size = flags == 0 ? 8 : 12;
  const std::uint64_t length = table_head + count * entry_size + table_foot;
  if (foot.read<std::uint32_t>() != seekable_magic || (flags & 0x7f) != 0 || length > stream.size())
    reject("the seek table is damaged");
  const Buffer bytes = io::fetch(stream, stream.size() - length, length);
  Cursor table(bytes.bytes(), "the seek table");
  if (table.read<std::uint32_t>() != skippable_magic ||
      table.read<std::uint32_t>() != length - table_head)
    reject("the seek table is damaged");

  Frames frames;
  std::uint64_t total = 0;
  for (std::uint64_t i = 0; i < count; ++i) {
    Cursor entry(table.take(entry_size), "the seek table");
    frames.offsets.push_back(frames.offsets.back() + entry.read<std::uint32_t>());
    const std::uint64_t content = entry.read<std::uint32_t>();
    if (i == 0) frames.content_size = content;
    if (content > largest_frame || (i + 1 < count && content != frames.content_size))
      reject("the frames are not of one size, up to 16 MiB");
    total += content;
  }
  if (total != size || frames.offsets.back() != stream.size() - length ||
      (size != 0 && frames.content_size == 0)) {
    reject("the seek table does not add up to {} bytes, stored in {}", size, stream.size());
  }
  return frames;
}

class Seekable final : public io::Transform {
 public:
  Seekable(SourcePtr stream, std::uint64_t size, std::string_view method, DecodeFrame decoder)
      : Transform({std::move(stream)}, io::Operation(method, size), size, 1), decode_(decoder) {}

  Access access() const override { return {.granularity = 1 << 20}; }

 private:
  void compute(std::uint64_t offset, std::span<std::byte> out) const override {
    const Frames& table = frames();
    const std::uint64_t last = table.offsets.size() - 2;
    while (!out.empty()) {
      const std::uint64_t frame = std::min(offset / table.content_size, last);
      const std::uint64_t start = frame * table.content_size;
      const std::uint64_t length = frame == last ? size() - start : table.content_size;
      const std::uint64_t count = std::min(out.size(), start + length - offset);
      if (count == length) {
        decode(frame, out.first(count));
      } else {
        const Buffer whole = cached(frame, length);
        std::memcpy(out.data(), whole.data() + (offset - start), count);
        // Reading to a frame's end is the last use of it, so a whole pass leaves nothing held.
        if (offset + count == start + length) keep(0, {});
      }
      offset += count;
      out = out.subspan(count);
    }
  }

  const Frames& frames() const {
    const std::scoped_lock lock(mutex_);
    if (frames_.offsets.size() == 1) frames_ = read_seek_table(*inner(), size());
    return frames_;
  }

  void decode(std::uint64_t frame, std::span<std::byte> out) const {
    const Buffer in = io::fetch(*inner(), frames_.offsets[frame],
                                frames_.offsets[frame + 1] - frames_.offsets[frame]);
    decode_(in.bytes(), out);
  }

  Buffer cached(std::uint64_t frame, std::uint64_t length) const {
    if (const std::scoped_lock lock(mutex_); kept_frame_ == frame && !kept_.empty()) return kept_;
    const io::Block block = io::allocate(length);
    decode(frame, block.bytes());
    keep(frame, block.buffer());
    return block.buffer();
  }

  void keep(std::uint64_t frame, Buffer content) const {
    const std::scoped_lock lock(mutex_);
    kept_frame_ = frame;
    kept_ = std::move(content);
  }

  DecodeFrame decode_;
  mutable ForkSafeMutex mutex_{[this] { abandon(kept_); }};
  mutable Frames frames_;
  mutable std::uint64_t kept_frame_ = 0;
  mutable Buffer kept_;
};

}  // namespace

SourcePtr seekable(SourcePtr stream, std::uint64_t size, std::string_view method,
                   DecodeFrame decoder) {
  return std::make_shared<Seekable>(std::move(stream), size, method, decoder);
}

void SeekTable::add(std::uint64_t frame_size, std::uint64_t content_size) {
  put<std::uint32_t>(entries_, frame_size);
  put<std::uint32_t>(entries_, content_size);
}

std::string SeekTable::bytes() const {
  std::string table;
  put<std::uint32_t>(table, skippable_magic);
  put<std::uint32_t>(table, entries_.size() + table_foot);
  table += entries_;
  put<std::uint32_t>(table, entries_.size() / 8);
  put<std::uint8_t>(table, 0);
  put<std::uint32_t>(table, seekable_magic);
  return table;
}

}  // namespace tenfold::codecs
