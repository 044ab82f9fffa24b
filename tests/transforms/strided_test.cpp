#include "transforms/strided.h"

#include "core/shape.h"
#include "fixtures.h"

namespace tenfold::test {
namespace {

std::string one_by_one(const std::string& base, const transforms::Strided& strided) {
  std::string bytes;
  for (std::uint64_t i = 0; i < element_count(strided.shape); ++i) {
    std::uint64_t at = strided.offset;
    for (std::uint64_t axis = strided.shape.size(), rest = i; axis-- > 0;
         rest /= strided.shape[axis]) {
      at += rest % strided.shape[axis] * static_cast<std::uint64_t>(strided.strides[axis]);
    }
    bytes.append(base, at, strided.item_size);
  }
  return bytes;
}

TEST(Gather, AnyStridesAndRangeAgreeWithIndexing) {
  const std::string base = random_bytes(6 << 20);
  const std::vector<SourcePtr> sources{make_source(buffer_of(base)),
                                       std::make_shared<CountingSource>(base)};
  std::mt19937 random(7);
  const auto pick = [&](std::vector<std::int64_t> choices) {
    return choices[random() % choices.size()];
  };
  for (unsigned round = 0; round < 600; ++round) {
    transforms::Strided strided{sources[round % 2], 3 << 20};
    strided.item_size = static_cast<std::uint64_t>(pick({1, 2, 3, 4, 8, 16}));
    for (auto rank = random() % 4; rank-- > 0;) {
      strided.shape.push_back(static_cast<std::uint64_t>(pick({1, 2, 3, 5, 19})));
      strided.strides.push_back(pick({0, 1, 1, 1, 2, 19, 200, 3000}) * pick({1, 1, -1}) *
                                static_cast<std::int64_t>(strided.item_size));
    }
    const std::string expected = one_by_one(base, strided);
    const SourcePtr gathered = transforms::gather(strided);
    const std::size_t offset = random() % expected.size();
    const std::size_t size = random() % (expected.size() - offset);
    ASSERT_TRUE(read_range(*gathered, 0, expected.size()) == expected) << round;
    ASSERT_TRUE(read_range(*gathered, offset, size) == expected.substr(offset, size)) << round;
  }
}

TEST(Gather, LargeTranspositionsAreReadInPieces) {
  const std::string base = random_bytes(std::size_t{8} * 700 * 500);
  for (const std::int64_t sign : {1, -1}) {
    const transforms::Strided strided{std::make_shared<CountingSource>(base),
                                      sign < 0 ? 5600U * 499 : 0,
                                      {700, 500},
                                      {8, sign * 5600},
                                      8};
    EXPECT_TRUE(read_range(*transforms::gather(strided), 0, base.size()) ==
                one_by_one(base, strided));
  }
}

TEST(Gather, StridesMayNotLeaveTheBase) {
  const SourcePtr base = make_source(buffer_of("01234567"));
  EXPECT_FAILS(invalid_argument, "outside", transforms::gather({base, 0, {3}, {4}, 1}));
  EXPECT_FAILS(invalid_argument, "outside", transforms::gather({base, 1, {3}, {-1}, 1}));
  EXPECT_FAILS(invalid_argument, "64 bits", transforms::gather({base, 0, {3}, {INT64_MAX}, 1}));
}

TEST(Slices, CostTheirOwnBytes) {
  const auto source = std::make_shared<CountingSource>(random_bytes(std::size_t{4} * 100 * 5000));
  const Tensor matrix({100, 5000}, Part{.dtype = DType::float32, .source = source});
  bytes_of(matrix.slice({Slice{10, 12}}));
  EXPECT_EQ(source->bytes_read(), 2 * 20000);
  bytes_of(matrix.slice({Slice{}, Slice{0, 10}}));
  EXPECT_EQ(source->bytes_read(), 2 * 20000 + 100 * 40);
}

TEST(Slices, FollowNumPy) {
  const Tensor matrix = ramp<int>({3, 4});
  EXPECT_THAT(matrix.slice({-1, Slice{.step = -2}}).to_vector<int>(), ElementsAre(11, 9));
  EXPECT_THAT(matrix.slice({Slice{1, 99}}).slice({Slice{}, 2}).to_vector<int>(),
              ElementsAre(6, 10));
  EXPECT_EQ(matrix.slice({Slice{2, 1}}).shape(), (Shape{0, 4}));
  EXPECT_EQ(matrix.slice({Slice{.step = INT64_MIN}}).shape(), (Shape{1, 4}));
  EXPECT_FAILS(invalid_argument, "out of range", matrix.slice({3}));
  EXPECT_FAILS(invalid_argument, "too many", matrix.slice({0, 0, 0}));
}

TEST(Slices, OfPackedTypesNeedNotStartOnAByte) {
  const Tensor nibbles(DType::uint4, {6}, buffer_of("\x21\x43\x65"));
  EXPECT_EQ(bytes_of(nibbles.slice({Slice{1, 4}})), "\x32\x04");
  EXPECT_EQ(text_of(nibbles.slice({Slice{2, 6}}).bytes()), "\x43\x65");
}

TEST(Reinterpret, RescalesTheLastAxis) {
  EXPECT_EQ(ramp({2, 3}).reinterpret(DType::uint8).shape(), (Shape{2, 12}));
  EXPECT_FAILS(invalid_argument, "whole elements", ramp({2, 3}).reinterpret(DType::float64));
}

}  // namespace
}  // namespace tenfold::test
