#include <tenfold/byte_source.h>

#include <cstring>

#include "core/checked.h"
#include "io/source.h"

namespace tenfold {
namespace {

class MemorySource final : public ByteSource {
 public:
  explicit MemorySource(Buffer buffer) : buffer_(std::move(buffer)) {}

  std::uint64_t size() const override { return buffer_.size(); }
  std::optional<Buffer> view() const override { return buffer_; }
  Identity identity() const override {
    return {.offset = reinterpret_cast<std::uintptr_t>(buffer_.data())};
  }

 private:
  void do_read(std::uint64_t offset, std::span<std::byte> out) const override {
    std::memcpy(out.data(), buffer_.data() + offset, out.size());
  }

  Buffer buffer_;
};

}  // namespace

ByteSource::~ByteSource() = default;

void ByteSource::read(std::uint64_t offset, std::span<std::byte> out) const {
  require_fits(offset, out.size(), size());
  if (out.empty()) return;
  try {
    do_read(offset, out);
  } catch (Error& error) {
    error.in_file(name());
    throw;
  }
}

void ByteSource::read(std::span<const Request> requests) const {
  for (const auto& request : requests) require_fits(request.offset, request.out.size(), size());
  do_read_batch(requests);
}

void ByteSource::do_read_batch(std::span<const Request> requests) const {
  for (const auto& request : requests) read(request.offset, request.out);
}

SourcePtr make_source(Buffer buffer) { return std::make_shared<MemorySource>(std::move(buffer)); }

}  // namespace tenfold
