#include "io/repeated.h"

#include <algorithm>

namespace tenfold::io {
namespace {

class Repeated final : public ByteSource {
 public:
  Repeated(Buffer element, std::uint64_t size) : element_(std::move(element)), size_(size) {}

  std::uint64_t size() const override { return size_; }

 private:
  void do_read(std::uint64_t offset, std::span<std::byte> out) const override {
    if (element_.empty()) {
      std::ranges::fill(out, std::byte{0});
      return;
    }
    std::size_t done = std::min(element_.size(), out.size());
    for (std::size_t i = 0; i < done; ++i)
      out[i] = element_.bytes()[(offset + i) % element_.size()];
    for (; done < out.size(); done *= 2)
      std::ranges::copy(out.first(std::min(done, out.size() - done)), &out[done]);
  }

  Buffer element_;
  std::uint64_t size_;
};

}  // namespace

SourcePtr repeated(Buffer element, std::uint64_t size) {
  return std::make_shared<Repeated>(std::move(element), size);
}

}  // namespace tenfold::io
