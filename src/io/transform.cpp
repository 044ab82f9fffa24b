#include "io/transform.h"

#include <algorithm>
#include <cstring>

#include "core/checked.h"
#include "io/memory.h"

namespace tenfold::io {

bool Transform::has_checksum() const {
  return std::ranges::any_of(inputs_, &ByteSource::has_checksum);
}

void Transform::check() const {
  if (has_checksum()) std::ranges::for_each(inputs_, &ByteSource::check);
}

ByteSource::Access Transform::access() const {
  // Reads cannot overlap, since one read of this may be many of an input.
  Access access{.granularity = block_size_};
  for (const SourcePtr& input : inputs_) {
    const Access of_input = input->access();
    access.sequential |= of_input.sequential;
    access.granularity = std::max(access.granularity, of_input.granularity);
  }
  return access;
}

std::uint64_t Transform::tile_size() const {
  return std::clamp<std::uint64_t>(inner()->access().granularity, 128 << 10, 16 << 20);
}

void Transform::do_read(std::uint64_t offset, std::span<std::byte> out) const {
  while (!out.empty()) {
    const std::uint64_t lead = offset % block_size_;
    std::uint64_t count =
        offset + out.size() == size_ ? out.size() : out.size() - out.size() % block_size_;
    if (lead == 0 && count != 0) {
      compute(offset, out.first(count));
    } else {
      std::vector<std::byte> block(std::min(block_size_, size_ - (offset - lead)));
      compute(offset - lead, block);
      count = std::min(out.size(), block.size() - lead);
      std::memcpy(out.data(), block.data() + lead, count);
    }
    offset += count;
    out = out.subspan(count);
  }
}

BlockMap::BlockMap(const SourcePtr& inner, Operation operation, Blocks blocks)
    : Transform({inner}, std::move(operation), checked_mul(inner->size() / blocks.in, blocks.out),
                blocks.out),
      blocks_(blocks) {}

void BlockMap::compute(std::uint64_t offset, std::span<std::byte> out) const {
  const std::uint64_t filled = take_shortcut(offset / blocks_.out, out);
  out = out.subspan(filled * blocks_.out);
  if (out.empty()) return;
  const std::uint64_t first = offset / blocks_.out + filled;
  const std::uint64_t total = out.size() / blocks_.out;
  const std::uint64_t step = std::min(total, tile_size() / blocks_.in);
  const auto memory = in_memory(*inner());
  const bool reads = !memory || !is_aligned(memory->data(), blocks_.in_alignment);
  const bool copies = !is_aligned(out.data(), blocks_.out_alignment);
  const Block scratch = reads ? allocate(step * blocks_.in) : Block{};
  const Block aligned = copies ? allocate(step * blocks_.out) : Block{};
  for (std::uint64_t done = 0; done < total; done += step) {
    const std::uint64_t count = std::min(step, total - done);
    const std::uint64_t at = (first + done) * blocks_.in;
    if (reads) inner()->read(at, scratch.bytes().first(count * blocks_.in));
    const auto room = out.subspan(done * blocks_.out, count * blocks_.out);
    map(first + done,
        (reads ? scratch.bytes() : memory->bytes().subspan(at)).first(count * blocks_.in),
        copies ? aligned.bytes().first(room.size()) : room);
    if (copies) std::memcpy(room.data(), aligned.data.get(), room.size());
  }
}

}  // namespace tenfold::io
