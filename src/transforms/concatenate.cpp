#include "transforms/concatenate.h"

#include <algorithm>

#include "core/checked.h"
#include "io/transform.h"

namespace tenfold::transforms {
namespace {

class Concatenation final : public io::Transform {
 public:
  /// `starts` has the offset of each source, and then the size of all.
  Concatenation(std::vector<SourcePtr> sources, const std::vector<std::uint64_t>& starts)
      : Transform(std::move(sources), io::Operation("concatenate"), starts.back(), 1),
        starts_(starts) {}

 private:
  void compute(std::uint64_t offset, std::span<std::byte> out) const override {
    auto i =
        static_cast<std::size_t>(std::ranges::upper_bound(starts_, offset) - starts_.begin() - 1);
    for (; !out.empty(); offset = starts_[++i]) {
      const auto share = out.first(std::min(out.size(), starts_[i + 1] - offset));
      inputs()[i]->read(offset - starts_[i], share);
      out = out.subspan(share.size());
    }
  }

  std::vector<std::uint64_t> starts_;
};

}  // namespace

SourcePtr concatenate(std::vector<SourcePtr> sources) {
  if (sources.empty()) return make_source({});
  std::vector<std::uint64_t> starts{0};
  for (const SourcePtr& source : sources)
    starts.push_back(checked_add(starts.back(), source->size()));
  return std::make_shared<Concatenation>(std::move(sources), starts);
}

}  // namespace tenfold::transforms
