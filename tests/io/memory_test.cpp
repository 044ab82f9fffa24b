#include "io/memory.h"

#include <algorithm>

#include "fixtures.h"

namespace tenfold::test {
namespace {

TEST(Arenas, AllocationsAreAlignedAndDoNotOverlap) {
  io::Arena arena;
  std::vector<std::span<std::uint8_t>> taken;
  for (const std::size_t size : {0U, 1U, 4095U, 3U, 100'000U, 7U, 9U << 20, 5U}) {
    for (const std::size_t alignment : {1U, 8U, 16U}) {
      auto* const start = static_cast<std::uint8_t*>(arena.allocate(size, alignment));
      EXPECT_TRUE(io::is_aligned(start, alignment));
      std::fill_n(start, size, static_cast<std::uint8_t>(taken.size()));
      taken.emplace_back(start, size);
    }
  }
  for (std::size_t i = 0; i < taken.size(); ++i)
    EXPECT_EQ(std::ranges::count(taken[i], i), std::ssize(taken[i]));
}

}  // namespace
}  // namespace tenfold::test
