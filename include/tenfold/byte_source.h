#pragma once

#include <tenfold/buffer.h>
#include <tenfold/export.h>

#include <cstddef>
#include <cstdint>
#include <memory>
#include <optional>
#include <span>
#include <string>

namespace tenfold {

struct ByteRange {
  std::uint64_t offset = 0;
  std::uint64_t size = 0;

  std::uint64_t end() const { return offset + size; }
};

/// Immutable bytes that any thread may read: a file, a range of one, a zip member, a lazy cast.
/// To open tensors from storage of your own, override `size` and `do_read`.
class TENFOLD_API ByteSource {
 public:
  struct Request {
    std::uint64_t offset = 0;
    std::span<std::byte> out{};
  };

  /// Which reads are cheap.
  struct Access {
    /// Going backwards costs as much as starting over.
    bool sequential = false;
    /// A read costs at least the aligned blocks of this size that it touches.
    std::uint64_t granularity = 1;
    /// Though it is sequential, consecutive reads may be under way at once.
    bool overlaps = false;
  };

  ByteSource() = default;
  ByteSource(const ByteSource&) = delete;
  ByteSource& operator=(const ByteSource&) = delete;
  virtual ~ByteSource();

  virtual std::uint64_t size() const = 0;

  /// These fill the output or throw.
  void read(std::uint64_t offset, std::span<std::byte> out) const;
  void read(std::span<const Request> requests) const;

  /// All the bytes, if they can be had without a copy.
  virtual std::optional<Buffer> view() const { return std::nullopt; }

  virtual bool has_checksum() const { return false; }
  /// Throws if the bytes do not match their checksum. Reads those that have not been read yet.
  virtual void check() const {}

  virtual Access access() const { return {}; }
  /// A hint that these short ranges will soon be read one by one. A source whose reads each wait
  /// for a round trip can fetch them together.
  virtual void expect(std::span<const ByteRange> /*ranges*/) const {}

  /// The file that the bytes come from, for messages; may be empty.
  virtual std::string name() const { return {}; }
  /// For a whole file: text that differs if it is opened again after a change. May be empty.
  virtual std::string version() const { return {}; }

  /// The sources that this one reads from; none if it stores its bytes itself.
  virtual std::span<const std::shared_ptr<const ByteSource>> inputs() const { return {}; }

  // The library's own: the type is not defined for programs.
  struct Identity;
  virtual Identity identity() const;

 protected:
  /// The range is inside the source and not empty.
  virtual void do_read(std::uint64_t offset, std::span<std::byte> out) const = 0;
  /// Override it where a batch is cheaper than its reads one by one.
  virtual void do_read_batch(std::span<const Request> requests) const;
};

using SourcePtr = std::shared_ptr<const ByteSource>;

TENFOLD_API SourcePtr make_source(Buffer buffer);

}  // namespace tenfold
