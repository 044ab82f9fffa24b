#include "io/source.h"

#include <algorithm>
#include <cstring>
#include <vector>

#include "core/checked.h"
#include "io/memory.h"

namespace tenfold::io {
namespace {

class Range final : public Adapter {
 public:
  Range(SourcePtr inner, std::uint64_t offset, std::uint64_t size, bool checked)
      : Adapter(std::move(inner)), offset_(offset), size_(size), checked_(checked) {
    require_fits(offset, size, this->inner()->size());
  }

  std::uint64_t size() const override { return size_; }
  bool has_checksum() const override { return checked_ && inner()->has_checksum(); }

  std::optional<Buffer> view() const override {
    const auto whole = inner()->view();
    return whole ? std::optional(whole->slice(offset_, size_)) : std::nullopt;
  }

  Identity identity() const override {
    Identity identity = inner()->identity();
    if (identity.steps.empty()) {
      identity.offset += offset_;
    } else if (offset_ != 0) {
      identity.steps += fmt::format("from {};", offset_);
    }
    return identity;
  }

 private:
  void do_read(std::uint64_t offset, std::span<std::byte> out) const override {
    inner()->read(offset_ + offset, out);
  }

  void do_read_batch(std::span<const Request> requests) const override {
    std::vector<Request> moved(requests.begin(), requests.end());
    for (auto& request : moved) request.offset += offset_;
    inner()->read(moved);
  }

  std::uint64_t offset_;
  std::uint64_t size_;
  bool checked_;
};

}  // namespace

SourcePtr subrange(SourcePtr source, std::uint64_t offset, std::uint64_t size) {
  if (offset == 0 && size == source->size()) return source;
  return std::make_shared<Range>(std::move(source), offset, size, false);
}

SourcePtr skip_header(SourcePtr source, std::uint64_t header_size, std::uint64_t size) {
  return std::make_shared<Range>(std::move(source), header_size, size, true);
}

std::optional<Buffer> in_memory(const ByteSource& source) {
  return source.identity().origin == nullptr ? source.view() : std::nullopt;
}

Buffer fetch(const ByteSource& source, std::uint64_t offset, std::uint64_t size) {
  if (const auto memory = in_memory(source)) return memory->slice(offset, size);
  require_fits(offset, size, source.size());
  const Block block = allocate(size);
  source.read(offset, block.bytes());
  return block.buffer();
}

ByteSource::Access Transform::access() const {
  Access access = inner()->access();
  access.granularity = std::max(access.granularity, block_size_);
  return access;
}

ByteSource::Identity Transform::identity() const {
  Identity identity = inner()->identity();
  identity.steps += step_ + ';';
  return identity;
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

}  // namespace tenfold::io
