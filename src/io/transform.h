/// Sources that compute their bytes from other sources. They are the nodes of a lazy graph whose
/// leaves are files and memory. Reading a range of a node reads just what that range needs.
#pragma once

#include <tenfold/byte_source.h>

#include <cstdint>
#include <optional>
#include <span>
#include <string>
#include <vector>

#include "io/source.h"

namespace tenfold::io {

/// Bytes that are computed in blocks of a fixed size. Readers may ask for any range.
class Transform : public ByteSource {
 public:
  /// There is at least one input. `operation` holds all else that the bytes depend on.
  Transform(std::vector<SourcePtr> inputs, Operation operation, std::uint64_t size,
            std::uint64_t block_size)
      : inputs_(std::move(inputs)),
        operation_(std::move(operation)),
        size_(size),
        block_size_(block_size) {}

  std::uint64_t size() const final { return size_; }
  std::span<const SourcePtr> inputs() const final { return inputs_; }
  Identity identity() const final { return {.origin = this, .operation = &operation_}; }
  std::string name() const override { return inner()->name(); }
  /// Whether any input has one.
  bool has_checksum() const override;
  /// Checks every input.
  void check() const override;
  /// Sequential if any input is, and as coarse as the coarsest.
  Access access() const override;

  /// The first input.
  const SourcePtr& inner() const { return inputs_[0]; }

 protected:
  /// Fills `out`, on any thread. `offset` starts a block, and `out` ends with a block or with the
  /// source.
  virtual void compute(std::uint64_t offset, std::span<std::byte> out) const = 0;

  /// How many bytes of the first input to take at once: few enough to stay in cache, if it allows.
  std::uint64_t tile_size() const;

 private:
  void do_read(std::uint64_t offset, std::span<std::byte> out) const final;

  std::vector<SourcePtr> inputs_;
  Operation operation_;
  std::uint64_t size_;
  std::uint64_t block_size_;
};

/// A transform that turns each block of its one input into a block of its own, a tile at a time.
class BlockMap : public Transform {
 public:
  /// The bytes in a block, and the alignment that `map` needs, on either side.
  struct Blocks {
    std::uint64_t in;
    std::uint64_t out;
    std::size_t in_alignment = 1;
    std::size_t out_alignment = 1;
  };

  BlockMap(const SourcePtr& inner, Operation operation, Blocks blocks);

 protected:
  /// The spans hold whole blocks, aligned as asked, of which the first has the number `first`.
  virtual void map(std::uint64_t first, std::span<const std::byte> in,
                   std::span<std::byte> out) const = 0;

  /// May fill the start of `out` without reading the input as it is. Returns how many blocks it has
  /// filled; `map` gets the rest.
  virtual std::uint64_t take_shortcut(std::uint64_t /*first*/, std::span<std::byte> /*out*/) const {
    return 0;
  }

 private:
  void compute(std::uint64_t offset, std::span<std::byte> out) const final;

  Blocks blocks_;
};

}  // namespace tenfold::io
