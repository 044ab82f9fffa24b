#include "transforms/bands.h"

#include <algorithm>
#include <limits>

#include "io/memory.h"
#include "io/transform.h"

namespace tenfold::transforms {
namespace {

class Bands final : public io::Transform {
 public:
  Bands(const SourcePtr& source, std::uint64_t band_size, std::shared_ptr<io::ChunkCache> cache)
      : Transform({source}, io::Operation("bands"), source->size(), 1),
        band_size_(band_size),
        cache_(std::move(cache)),
        owner_(cache_->new_owner()) {}

  Access access() const override { return {.sequential = inner()->access().sequential}; }

 private:
  void compute(std::uint64_t offset, std::span<std::byte> out) const override {
    while (!out.empty()) {
      const std::uint64_t start = offset - offset % band_size_;
      const std::uint64_t length = std::min(band_size_, size() - start);
      // Readers take some bytes twice, so no count of them says when a band is done with.
      const io::ChunkCache::Use use{.key = {owner_, start},
                                    .size = length + io::ChunkCache::overhead,
                                    .useful = std::numeric_limits<std::uint64_t>::max(),
                                    .wanted = 0,
                                    .capacity = 40 << 20};
      const Buffer band = cache_->get(use, [&] {
        const io::Block block = io::allocate(length);
        inner()->read(start, block.bytes());
        return block.buffer();
      });
      const auto share =
          band.bytes().subspan(offset - start, std::min(out.size(), start + length - offset));
      std::ranges::copy(share, out.begin());
      offset += share.size();
      out = out.subspan(share.size());
    }
  }

  std::uint64_t band_size_;
  std::shared_ptr<io::ChunkCache> cache_;
  std::uint64_t owner_;
};

}  // namespace

SourcePtr in_bands(SourcePtr source, std::uint64_t row_size,
                   std::shared_ptr<io::ChunkCache> cache) {
  constexpr std::uint64_t usual_size = 8 << 20;
  if (source->size() == 0) return source;
  const std::uint64_t band_size =
      row_size > usual_size ? usual_size : usual_size - usual_size % row_size;
  return std::make_shared<Bands>(source, band_size, std::move(cache));
}

}  // namespace tenfold::transforms
