/// Sources that pass on another source's bytes, and ways to read any source.
#pragma once

#include <tenfold/byte_source.h>

#include <cstdint>
#include <functional>
#include <optional>
#include <span>
#include <string>
#include <vector>

#include "io/identity.h"

namespace tenfold::io {

/// A range of `source`. Reading a range does not check the whole, so it has no checksum.
SourcePtr subrange(SourcePtr source, std::uint64_t offset, std::uint64_t size);

/// `subrange` for a file's many tensors: the ranges are allocated together.
std::function<SourcePtr(std::uint64_t offset, std::uint64_t size)> range_maker(
    SourcePtr source, std::size_t expected);

/// The data that follows a header. The checksum of `source` covers it.
SourcePtr skip_header(SourcePtr source, std::uint64_t header_size, std::uint64_t size);

/// As `subrange`, but never tied to another range over the same bytes. It still maps without a
/// copy.
SourcePtr untied_range(SourcePtr source, std::uint64_t offset, std::uint64_t size);

/// The same bytes, as a file with this name and version.
SourcePtr as_file(SourcePtr source, std::string name, std::string version);

/// The bytes of a source that is plain memory. Unlike `view`, this never maps a file.
std::optional<Buffer> in_memory(const ByteSource& source);

/// A range in memory: shared if the source is memory, otherwise read.
Buffer fetch(const ByteSource& source, std::uint64_t offset, std::uint64_t size);

/// A source, its inputs, their inputs, and so on.
std::vector<const ByteSource*> sources_under(const ByteSource& source);

/// A source that by default answers every question as the one under it does.
class Adapter : public ByteSource {
 public:
  explicit Adapter(SourcePtr inner) : inner_(std::move(inner)) {}

  std::uint64_t size() const override { return inner_->size(); }
  std::optional<Buffer> view() const override { return inner_->view(); }
  bool has_checksum() const override { return inner_->has_checksum(); }
  void check() const override {
    if (has_checksum()) inner_->check();
  }
  Access access() const override { return inner_->access(); }
  Identity identity() const override { return inner_->identity(); }
  std::string name() const override { return inner_->name(); }
  std::span<const SourcePtr> inputs() const final { return {&inner_, 1}; }

  const SourcePtr& inner() const { return inner_; }

 protected:
  void do_read(std::uint64_t offset, std::span<std::byte> out) const override {
    inner_->read(offset, out);
  }

 private:
  SourcePtr inner_;
};

}  // namespace tenfold::io
