#include "io/source.h"

#include <vector>

#include "core/checked.h"
#include "io/memory.h"
#include "io/pool.h"

namespace tenfold::io {
namespace {

class Range final : public Adapter {
 public:
  struct Traits {
    bool keeps_checksum = false;
    bool is_untied = false;
  };

  Range(SourcePtr inner, std::uint64_t offset, std::uint64_t size, Traits traits)
      : Adapter(std::move(inner)), offset_(offset), size_(size), traits_(traits) {
    require_fits(offset, size, this->inner()->size());
  }

  std::uint64_t size() const override { return size_; }
  bool has_checksum() const override { return traits_.keeps_checksum && inner()->has_checksum(); }

  std::optional<Buffer> view() const override {
    const auto whole = inner()->view();
    return whole ? std::optional(whole->slice(offset_, size_)) : std::nullopt;
  }

  Identity identity() const override {
    Identity identity = inner()->identity();
    identity.offset += offset_;
    if (traits_.is_untied) identity.owner = this;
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
  Traits traits_;
};

class NamedFile final : public Adapter {
 public:
  NamedFile(SourcePtr source, std::string name, std::string version)
      : Adapter(std::move(source)), name_(std::move(name)), version_(std::move(version)) {}

  std::string name() const override { return name_; }
  std::string version() const override { return version_; }
  void expect(std::span<const ByteRange> ranges) const override { inner()->expect(ranges); }

 private:
  void do_read_batch(std::span<const Request> requests) const override { inner()->read(requests); }

  std::string name_;
  std::string version_;
};

}  // namespace

SourcePtr as_file(SourcePtr source, std::string name, std::string version) {
  return std::make_shared<NamedFile>(std::move(source), std::move(name), std::move(version));
}

SourcePtr subrange(SourcePtr source, std::uint64_t offset, std::uint64_t size) {
  if (offset == 0 && size == source->size()) return source;
  return std::make_shared<Range>(std::move(source), offset, size, Range::Traits{});
}

std::function<SourcePtr(std::uint64_t, std::uint64_t)> range_maker(SourcePtr source,
                                                                   std::size_t expected) {
  return [whole = std::move(source), pool = Pool<Range>(expected)](
             std::uint64_t offset, std::uint64_t size) mutable -> SourcePtr {
    if (offset == 0 && size == whole->size()) return whole;
    return pool.make(whole, offset, size, Range::Traits{});
  };
}

SourcePtr skip_header(SourcePtr source, std::uint64_t header_size, std::uint64_t size) {
  return std::make_shared<Range>(std::move(source), header_size, size,
                                 Range::Traits{.keeps_checksum = true});
}

SourcePtr untied_range(SourcePtr source, std::uint64_t offset, std::uint64_t size) {
  const Range::Traits traits{.keeps_checksum = size == source->size(), .is_untied = true};
  return std::make_shared<Range>(std::move(source), offset, size, traits);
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

std::vector<const ByteSource*> sources_under(const ByteSource& source) {
  std::vector<const ByteSource*> found{&source};
  for (std::size_t i = 0; i < found.size(); ++i) {
    for (const SourcePtr& input : found[i]->inputs()) found.push_back(input.get());
  }
  return found;
}

}  // namespace tenfold::io
