#include "fixtures.h"
#include "kernels/bit_packing.h"
#include "kernels/simd.h"
#include "kernels/targets.h"

namespace tenfold::test {
namespace {

class OnEachTarget : public testing::TestWithParam<std::int64_t> {
  void SetUp() override { choose_target(GetParam()); }
  void TearDown() override { choose_target(runnable_targets()[0]); }
};

INSTANTIATE_TEST_SUITE_P(Simd, OnEachTarget, testing::ValuesIn(runnable_targets()),
                         [](const auto& target) { return hwy::TargetName(target.param); });

std::byte* data(std::string& bytes) { return reinterpret_cast<std::byte*>(bytes.data()); }

TEST_P(OnEachTarget, SwapsBytesAtEveryLength) {
  for (const unsigned width : {2U, 4U, 8U}) {
    for (std::size_t count = 0; count < 40; ++count) {
      std::string got = random_bytes(1 + count * width);
      std::string expected = got;
      for (std::size_t i = 0; i < count; ++i)
        std::reverse(&expected[1 + i * width], &expected[1 + (i + 1) * width]);
      kernels::simd::swap_bytes(data(got) + 1, count * width, width);
      EXPECT_EQ(got, expected);
    }
  }
}

TEST_P(OnEachTarget, TransposesWholeAndPartTiles) {
  for (const unsigned size : {1U, 2U, 4U, 8U}) {
    for (const auto& [rows, columns] :
         {std::pair<std::size_t, std::size_t>{1, 1}, {3, 17}, {16, 16}, {70, 131}}) {
      std::string in = random_bytes(rows * columns * size);
      std::string expected;
      for (std::size_t i = 0; i < rows * columns; ++i)
        expected += in.substr((i % rows * columns + i / rows) * size, size);
      std::string got(in.size(), '\0');
      kernels::simd::transpose({data(in), static_cast<std::ptrdiff_t>(columns * size)},
                               {data(got), static_cast<std::ptrdiff_t>(rows * size)}, rows, columns,
                               size);
      EXPECT_TRUE(got == expected) << size << ' ' << rows;
    }
  }
}

TEST(BitPacking, PutsLowBitsFirstAtEveryLength) {
  for (const unsigned bits : {2U, 4U, 6U}) {
    for (std::size_t count = 0; count < 26; ++count) {
      const Buffer elements = buffer_of(random_bytes(count));
      Value::Bytes expected((count * bits + 7) / 8);
      for (std::size_t bit = 0; bit < count * bits; ++bit) {
        expected[bit / 8] |= (elements.data()[bit / bits] >> bit % bits & std::byte{1}) << bit % 8;
      }
      Value::Bytes packed(expected.size());
      kernels::pack_bits(elements.bytes(), packed, bits);
      EXPECT_EQ(packed, expected);
      Value::Bytes unpacked(count);
      kernels::unpack_bits(expected, unpacked, bits);
      for (std::size_t i = 0; i < count; ++i)
        EXPECT_EQ(unpacked[i], elements.data()[i] & std::byte((1 << bits) - 1));
    }
  }
}

}  // namespace
}  // namespace tenfold::test
