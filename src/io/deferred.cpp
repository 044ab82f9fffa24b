#include "io/deferred.h"

#include <tenfold/error.h>

#include <atomic>
#include <mutex>

#include "core/fork.h"
#include "io/source.h"

namespace tenfold::io {
namespace {

class Deferred final : public ByteSource {
 public:
  Deferred(std::uint64_t size, Opener open, Access access)
      : size_(size), open_(open_once(std::move(open))), access_(access) {}

  std::uint64_t size() const override { return size_; }
  std::optional<Buffer> view() const override { return open_()->view(); }
  Access access() const override { return access_; }
  Identity identity() const override { return open_()->identity(); }

 private:
  void do_read(std::uint64_t offset, std::span<std::byte> out) const override {
    open_()->read(offset, out);
  }
  void do_read_batch(std::span<const Request> requests) const override { open_()->read(requests); }

  std::uint64_t size_;
  Opener open_;
  Access access_;
};

class DeferredPiece final : public Adapter {
 public:
  DeferredPiece(std::uint64_t size, const Opener& open)
      : Adapter(deferred(size, open)), open_(open) {}

  bool has_checksum() const override {
    try {
      return open_()->has_checksum();
    } catch (const Error&) {
      return true;  // As it should. Reading it tells what is wrong.
    }
  }
  void check() const override { open_()->check(); }
  Access access() const override { return open_()->access(); }

 private:
  void do_read(std::uint64_t offset, std::span<std::byte> out) const override {
    const Request request{offset, out};
    do_read_batch({&request, 1});
  }

  /// Slices that between them read all of a piece check it, though none would on its own.
  void do_read_batch(std::span<const Request> requests) const override {
    open_()->read(requests);
    std::uint64_t count = 0;
    for (const Request& request : requests) count += request.out.size();
    if (bytes_read_.fetch_add(count) + count >= size()) check();
  }

  Opener open_;
  mutable std::atomic<std::uint64_t> bytes_read_ = 0;
};

}  // namespace

Opener open_once(Opener open) {
  struct State {
    ForkSafeMutex mutex;
    SourcePtr source;
  };
  return [state = std::make_shared<State>(), open = std::move(open)] {
    const std::scoped_lock lock(state->mutex);
    if (!state->source) state->source = open();
    return state->source;
  };
}

SourcePtr deferred(std::uint64_t size, Opener open, ByteSource::Access access) {
  return std::make_shared<Deferred>(size, std::move(open), access);
}

SourcePtr deferred_piece(std::uint64_t size, Opener open) {
  return std::make_shared<DeferredPiece>(size, open_once(std::move(open)));
}

}  // namespace tenfold::io
