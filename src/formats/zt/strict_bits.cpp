#include "formats/zt/strict_bits.h"

#include <algorithm>

#include "core/dtype.h"
#include "core/fail.h"
#include "io/source.h"

namespace tenfold::formats::zt {
namespace {

/// Rejects any byte at offset `from` or later that has a bit set above its lowest `bits`.
class StrictBits final : public io::Adapter {
 public:
  StrictBits(SourcePtr inner, std::uint64_t from, unsigned bits, std::string_view rule)
      : Adapter(std::move(inner)), from_(from), bits_(bits), rule_(rule) {}

  std::optional<Buffer> view() const override {
    auto bytes = inner()->view();
    if (bytes) in_file(name(), [&] { inspect(0, bytes->bytes()); });
    return bytes;
  }

 private:
  void do_read(std::uint64_t offset, std::span<std::byte> out) const override {
    inner()->read(offset, out);
    inspect(offset, out);
  }

  void inspect(std::uint64_t offset, std::span<const std::byte> bytes) const {
    std::byte all{};
    for (const std::byte byte :
         bytes.subspan(std::min(std::max(from_, offset) - offset, bytes.size())))
      all |= byte;
    if ((all >> bits_) != std::byte{0}) reject("{}", rule_);
  }

  std::uint64_t from_;
  unsigned bits_;
  std::string_view rule_;
};

}  // namespace

SourcePtr with_strict_bits(const Part& part, std::uint64_t count) {
  if (part.dtype == DType::bool_)
    return std::make_shared<StrictBits>(part.source, 0, 1, "a bool must be stored as 0 or 1");
  const unsigned used = bits_in_last_byte(part.dtype, count);
  if (used == 0) return part.source;
  return std::make_shared<StrictBits>(part.source, part.source->size() - 1, used,
                                      "the spare bits of its last byte must be zero");
}

}  // namespace tenfold::formats::zt
