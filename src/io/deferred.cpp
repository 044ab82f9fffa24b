#include "io/deferred.h"

#include <mutex>

namespace tenfold::io {
namespace {

class Deferred final : public ByteSource {
 public:
  Deferred(std::uint64_t size, Opener open) : size_(size), open_(open_once(std::move(open))) {}

  std::uint64_t size() const override { return size_; }
  std::optional<Buffer> view() const override { return open_()->view(); }
  Identity identity() const override { return open_()->identity(); }

 private:
  void do_read(std::uint64_t offset, std::span<std::byte> out) const override {
    open_()->read(offset, out);
  }

  std::uint64_t size_;
  Opener open_;
};

}  // namespace

Opener open_once(Opener open) {
  struct State {
    std::mutex mutex;
    SourcePtr source;
  };
  return [state = std::make_shared<State>(), open = std::move(open)] {
    const std::scoped_lock lock(state->mutex);
    if (!state->source) state->source = open();
    return state->source;
  };
}

SourcePtr deferred(std::uint64_t size, Opener open) {
  return std::make_shared<Deferred>(size, std::move(open));
}

}  // namespace tenfold::io
