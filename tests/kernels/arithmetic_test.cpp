#include <gmock/gmock.h>

#include <bit>
#include <random>
#include <utility>
#include <vector>

#include "kernels/cast.h"
#include "kernels/simd.h"
#include "kernels/targets.h"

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
  for (const std::int64_t target : test::runnable_targets()) {
    test::choose_target(target);
    body();
  }
  test::choose_target(hwy::SupportedTargets());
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
  expected.reserve(first.size());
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

TEST(Arithmetic, ASumThatIsRoundedInOnePassHasTheBitsOfTwoPasses) {
  constexpr std::size_t count = 4096;
  std::vector<std::vector<std::uint16_t>> inputs(4);
  std::vector<Addend> addends;
  for (std::vector<std::uint16_t>& input : inputs) {
    for (const float value : random_floats(count + addends.size()))
      input.push_back(static_cast<std::uint16_t>(std::bit_cast<std::uint32_t>(value) >> 16));
    input[5] = 0x7f7f;  // The largest value, in every input.
    addends.push_back({std::as_bytes(std::span(input)).data(), true,
                       0.1F * static_cast<float>(1 + addends.size())});
  }
  bool is_best_target = true;
  const auto compare = [&](const Sum& sum) {
    std::vector<float> wide(count);
    weighted_sum(sum, wide.data(), count);
    std::vector<std::uint16_t> expected(count);
    ASSERT_FALSE(cast(DType::float32, std::as_bytes(std::span(wide)), DType::bfloat16,
                      std::as_writable_bytes(std::span(expected)), Casting::round));
    std::vector<std::uint16_t> out(count);
    const std::size_t done =
        weighted_sum_as_bfloat16(sum, std::as_writable_bytes(std::span(out)).data(), count);
    // The best target comes first, and must have a vector loop.
    if (done != 0 || is_best_target) {
      EXPECT_EQ(out, expected);
    }
  };
  on_every_target([&] {
    for (const auto kind : {Sum::Kind::plain, Sum::Kind::mean, Sum::Kind::relative_to_first}) {
      for (std::size_t size = 2; size <= addends.size(); ++size)
        compare({kind, std::span(addends).first(size), 0.7F});
    }
    is_best_target = false;
  });
  for (Addend& addend : addends) addend.weight = 1;
  for (std::vector<std::uint16_t>& input : inputs) input[5] = 0x3f81;
  on_every_target([&] { compare({Sum::Kind::mean, std::span(addends).first(3), 3}); });
  inputs[1][9] = 0x7fc0;
  std::vector<std::byte> out(2 * count);
  EXPECT_EQ(weighted_sum_as_bfloat16({Sum::Kind::mean, addends, 1}, out.data(), count), 0);
}

}  // namespace
}  // namespace tenfold::kernels::simd
