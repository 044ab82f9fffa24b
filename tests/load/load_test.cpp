
#include "fixtures.h"

namespace tenfold::test {
namespace {

float* floats(const Array& array) { return reinterpret_cast<float*>(array.data.get()); }

TEST(Loads, EditsReachNeitherTheFileNorAnotherLoadAndSurviveEviction) {
  const Folder folder;
  save(archive_of({{"w", ramp({100'000})}}), folder / "m.safetensors");
  const Archive archive = open(folder / "m.safetensors");
  for (const Array& edited :
       {load(archive)[0], load(archive.at("w")), load(archive, {.memory = Memory::owned})[0]}) {
    floats(edited)[50'000] = -1;
    archive.at("w").evict();
    archive.at("w").prefetch();
    EXPECT_EQ(floats(edited)[50'000], -1);
    EXPECT_EQ(floats(load(archive)[0])[50'000], 50'000);
    EXPECT_EQ(archive.at("w").view<float>()[50'000], 50'000);
  }
}

TEST(Loads, OnlyTiesShareMemory) {
  const Folder folder;
  const Tensor w = ramp({2, 3});
  save(archive_of({{"a", w}, {"b", w.reshape({6})}, {"c", w}, {"d", w.reshape({6})}}),
       folder / "m.zt");
  for (const auto& options : {LoadOptions{}, LoadOptions{.memory = Memory::owned},
                              LoadOptions{.dtype = DType::float16}}) {
    const auto arrays = load(open(folder / "m.zt"), options);
    EXPECT_EQ(arrays[2].data, arrays[0].data);
    EXPECT_EQ(arrays[3].tied_to, 1);
    EXPECT_NE(arrays[1].data, arrays[0].data);
  }
}

TEST(Loads, SharedMemoryKeepsStridesAndIsReadOnly) {
  const Tensor matrix = ramp({4, 6});
  const Array array = load(matrix.slice({Slice{1}, Slice{.step = 2}}), {.memory = Memory::shared});
  EXPECT_EQ(floats(array), matrix.view<float>().data() + 6);
  EXPECT_THAT(array.strides, ElementsAre(24, 8));
  EXPECT_FALSE(array.writable);
}

TEST(Loads, OwnedArraysOutliveTheirNeighbours) {
  auto arrays =
      load(archive_of({{"a", ramp({700'001})}, {"b", ramp({20'001})}, {"c", ramp({700'002})}}),
           {.memory = Memory::owned});
  const Array kept = arrays[1];
  arrays.clear();
  EXPECT_EQ(floats(kept)[1], 1);
  EXPECT_EQ(floats(kept)[20'000], 20'000);
}

}  // namespace
}  // namespace tenfold::test
