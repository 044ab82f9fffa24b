#include <gmock/gmock.h>

#include <bit>
#include <random>
#include <utility>
#include <vector>

#include "kernels/dispatch.h"
#include "kernels/simd.h"

namespace tenfold::kernels::simd {
namespace {

std::vector<float> random_floats(std::size_t count) {
  std::mt19937 random(static_cast<unsigned>(count));
  std::vector<float> values(count);
  for (float& value : values) value = std::normal_distribution<float>()(random);
  return values;
}

template <class Body>
void on_every_target(const Body& body) {
  const std::int64_t usual = chosen_target();
  for (const std::int64_t target : runnable_targets()) {
    chosen_target() = target;
    body();
  }
  chosen_target() = usual;
}

TEST(Arithmetic, AProductHasTheBitsOfAPlainLoopOnEveryTarget) {
  constexpr std::size_t rows = 7;
  constexpr std::size_t rank = 5;
  constexpr std::size_t columns = 93;
  const std::vector<float> left = random_floats(rows * rank);
  const std::vector<float> right = random_floats(rank * columns);
  std::vector<float> expected = random_floats(rows * columns);
  for (std::size_t i = 0; i < expected.size(); ++i) {
    float sum = 0;
    for (std::size_t k = 0; k < rank; ++k)
      sum += left[i / columns * rank + k] * right[k * columns + i % columns];
    expected[i] += sum * 0.3F;
  }
  on_every_target([&] {
    std::vector<float> out = random_floats(rows * columns);
    add_product({left.data(), right.data(), rows, rank, columns, 0.3F}, out.data());
    EXPECT_EQ(out, expected);
  });
}

TEST(Arithmetic, AMeanHasTheBitsOfAPlainLoopOnEveryTarget) {
  const std::vector<float> first = random_floats(45);
  std::vector<std::uint16_t> second;
  std::vector<float> expected;
  for (const float value : random_floats(46))
    second.push_back(static_cast<std::uint16_t>(std::bit_cast<std::uint32_t>(value) >> 16));
  for (std::size_t i = 0; i < first.size(); ++i)
    expected.push_back(
        (first[i] * 0.3F + std::bit_cast<float>(std::uint32_t{second[i]} << 16) * 0.9F) / 1.2F);
  const std::vector<Addend> addends{{std::as_bytes(std::span(first)).data(), false, 0.3F},
                                    {std::as_bytes(std::span(second)).data(), true, 0.9F}};
  on_every_target([&] {
    std::vector<float> out(first.size());
    weighted_sum({Sum::Kind::mean, addends, 1.2F}, out.data(), out.size());
    EXPECT_EQ(out, expected);
  });
}

}  // namespace
}  // namespace tenfold::kernels::simd
