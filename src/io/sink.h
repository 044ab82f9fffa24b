#pragma once

#include <tenfold/buffer.h>

#include <cstddef>
#include <cstdint>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "io/job.h"
#include "io/read.h"

namespace tenfold::io {

/// Where a file's bytes go, front to back. Small writes are gathered into large ones.
class Sink {
 public:
  Sink() = default;
  Sink(const Sink&) = delete;
  Sink& operator=(const Sink&) = delete;
  virtual ~Sink() = default;

  /// The bytes written so far.
  std::uint64_t position() const { return stored_ + pending_.size(); }

  /// Appends the bytes.
  void write(std::span<const std::byte> bytes);
  void write(std::string_view bytes);
  /// Streams the inputs in, one after another.
  void write(std::span<const Input> inputs, Job& job);

  /// Bytes that have their place in the file, and are not stored yet.
  struct Claim {
    std::uint64_t offset;
    std::span<const std::byte> bytes;
  };
  /// As `write`. But if the bytes are many and the sink allows it, it only sets their place aside,
  /// and the caller must pass the result to `fill`.
  std::optional<Claim> claim(std::span<const std::byte> bytes);
  /// Any thread may call it, at the same time as any other function.
  void fill(const Claim& claim) { store(claim.offset, claim.bytes); }
  /// How many threads of a job should call `fill` at once. Some file systems take one write to a
  /// file at a time, so the other threads keep reading.
  static unsigned most_writers(const Job& job);

  /// Zeros up to `offset`. Something must be written after them.
  void pad_to(std::uint64_t offset);
  /// Zeros up to `size`, as the last thing in the file.
  void end_at(std::uint64_t size);
  /// Writes bytes that `patch` will replace by as many others. There is one draft at a time.
  void write_draft(std::string_view bytes);
  /// Replaces the draft.
  void patch(std::string_view bytes);
  /// Stores the small writes that were gathered.
  void flush();

  /// A hint that the file will have this size.
  virtual void reserve(std::uint64_t size) = 0;

 protected:
  /// Puts the bytes in the file. Offsets rise, but for a patch. Any gap before `offset` reads as
  /// zeros.
  virtual void store(std::uint64_t offset, std::span<const std::byte> bytes) = 0;
  /// Whether `store` may instead be called from many threads, in any order.
  virtual bool stores_in_any_order() const { return false; }
  /// Whether `store` will be given some of this range again.
  bool has_draft_in(std::uint64_t offset, std::uint64_t size) const {
    return draft_begin_ < offset + size && offset < draft_end_;
  }

 private:
  std::uint64_t draft_begin_ = 0;
  std::uint64_t draft_end_ = 0;
  std::uint64_t stored_ = 0;
  std::string pending_;
};

/// A file that is built in memory.
class MemorySink final : public Sink {
 public:
  void reserve(std::uint64_t size) override { bytes_.reserve(size); }
  /// Ends writing, and gives the bytes.
  Buffer take();

 private:
  void store(std::uint64_t offset, std::span<const std::byte> bytes) override;

  std::vector<std::byte> bytes_;
};

}  // namespace tenfold::io
