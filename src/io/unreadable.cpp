#include "io/unreadable.h"

#include <tenfold/error.h>

namespace tenfold::io {
namespace {

class Unreadable final : public ByteSource {
 public:
  Unreadable(std::uint64_t size, std::string why) : size_(size), why_(std::move(why)) {}

  std::uint64_t size() const override { return size_; }

 private:
  void do_read(std::uint64_t, std::span<std::byte>) const override {
    throw Error(ErrorKind::unsupported, why_);
  }

  std::uint64_t size_;
  std::string why_;
};

}  // namespace

SourcePtr unreadable(std::uint64_t size, std::string why) {
  return std::make_shared<Unreadable>(size, std::move(why));
}

}  // namespace tenfold::io
