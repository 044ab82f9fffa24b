// A compressed stream can only be decoded from its start, but a source must serve any range. A
// `Pass` is one run of a decoder through the stream. The source keeps its pass between reads: a
// read further on continues it, discarding the bytes between, and a read further back starts a new
// pass. Reads take turns under one lock.
#include "codecs/compression/decoded.h"

#include <algorithm>
#include <array>
#include <mutex>

#include "core/fail.h"
#include "core/fork.h"
#include "io/job.h"
#include "io/memory.h"
#include "io/transform.h"

namespace tenfold::codecs {
namespace {

constexpr std::uint64_t largest_input = 256 << 10;

class Pass {
 public:
  Pass(const ByteSource& stream, StartDecoder start) : stream_(stream), decoder_(start()) {}

  std::uint64_t position() const { return position_; }

  void skip_to(std::uint64_t offset) {
    const io::Block scratch = io::allocate(std::min(offset - position_, largest_input));
    while (position_ < offset) {
      read(scratch.bytes().first(std::min(scratch.size, offset - position_)));
      io::Job::poll();
    }
  }

  void read(std::span<std::byte> out) {
    position_ += out.size();
    while (!out.empty()) {
      if (!step(out)) reject("the compressed data ends before its stated size");
    }
  }

  void expect_end() {
    std::array<std::byte, 1> extra{};
    std::span<std::byte> out = extra;
    while (step(out)) {
      if (out.empty()) reject("the compressed data goes on past its stated size");
    }
    if (!may_end_) reject("the compressed data is cut short");
  }

 private:
  /// Runs the decoder once. Returns whether it consumed or produced any bytes.
  bool step(std::span<std::byte>& out) {
    if (in_.empty() && taken_ < stream_.size()) {
      // Inputs start small, since many passes only read a header.
      input_ = io::fetch(stream_, taken_,
                         std::min({4 * taken_ + 1024, largest_input, stream_.size() - taken_}));
      in_ = input_.bytes();
      taken_ += in_.size();
    }
    const std::size_t before = in_.size() + out.size();
    const bool may_end = decoder_->decode(in_, out);
    const bool moved = in_.size() + out.size() != before;
    may_end_ = may_end || (may_end_ && !moved);
    return moved;
  }

  const ByteSource& stream_;
  std::unique_ptr<Decoder> decoder_;
  Buffer input_;
  std::span<const std::byte> in_;
  std::uint64_t taken_ = 0;
  std::uint64_t position_ = 0;
  bool may_end_ = false;
};

class Decoded final : public io::Transform {
 public:
  Decoded(SourcePtr stream, std::uint64_t size, std::string_view method, StartDecoder start)
      : Transform({std::move(stream)}, io::Operation(method, size), size, 1), start_(start) {}

  Access access() const override { return {.sequential = true}; }

 private:
  void compute(std::uint64_t offset, std::span<std::byte> out) const override {
    const std::scoped_lock lock(mutex_);
    auto pass = std::move(pass_);
    if (!pass || pass->position() > offset) pass = std::make_unique<Pass>(*inner(), start_);
    pass->skip_to(offset);
    pass->read(out);
    // A pass holds much memory, so one that has read only a little is redone instead of kept.
    constexpr std::uint64_t worth_keeping = 64 << 10;
    if (pass->position() == size()) {
      pass->expect_end();
    } else if (pass->position() >= worth_keeping) {
      pass_ = std::move(pass);
    }
  }

  StartDecoder start_;
  mutable ForkSafeMutex mutex_;
  mutable std::unique_ptr<Pass> pass_;
};

}  // namespace

SourcePtr decoded(SourcePtr stream, std::uint64_t size, std::string_view method,
                  StartDecoder start) {
  return std::make_shared<Decoded>(std::move(stream), size, method, start);
}

}  // namespace tenfold::codecs
