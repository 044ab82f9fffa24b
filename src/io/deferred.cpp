#include "io/deferred.h"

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

}  // namespace tenfold::io
