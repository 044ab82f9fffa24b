
#include "fixtures.h"

namespace tenfold::test {
namespace {

TEST(Writers, TakeValuesAtOnceAndWriteOnlyAtCommit) {
  const Folder folder;
  Writer writer(folder / "m.zt", {.dtype = DType::bfloat16});
  std::vector<float> reused{1, 2};
  const Tensor over_reused(DType::float32, {2}, Buffer::from_static(reused.data(), 8));
  writer.add("b", over_reused);
  reused[0] = 3;
  writer.add("a", over_reused);
  writer.add("words", Tensor::from_strings({"x", "yz"}, {2}));
  writer.metadata().set("k", "v");
  EXPECT_FALSE(fs::exists(folder / "m.zt"));
  writer.commit();

  const Archive back = open(folder / "m.zt");
  EXPECT_EQ(back.at("a").dtype(), DType::bfloat16);
  EXPECT_THAT(back.at("a").to_vector<float>(), ElementsAre(3, 2));
  EXPECT_THAT(back.at("b").to_vector<float>(), ElementsAre(1, 2));
  EXPECT_THAT(back.at("words").strings(), ElementsAre("x", "yz"));
  EXPECT_EQ(back.metadata().at("k"), "v");
  EXPECT_FAILS(invalid_argument, "finished", writer.commit());
}

TEST(Writers, AbortWhenDestroyed) {
  const Folder folder;
  Writer(folder / "m.npz").add("w", ramp({1 << 19}));
  EXPECT_THAT(folder.list(), IsEmpty());
}

TEST(Writers, TakeADeclaredTensorInChunks) {
  const Folder folder;
  Writer writer(folder / "m.safetensors");
  writer.declare("w", DType::float32, {2, 2});
  writer.append(ramp({3}));
  EXPECT_FAILS(invalid_argument, "4 of its declared bytes", writer.commit());
  EXPECT_FAILS(invalid_argument, "4 of its declared bytes", writer.add("next", ramp({1})));
  EXPECT_FAILS(invalid_argument, "lacks only 4", writer.append(ramp({2})));
  EXPECT_FAILS(invalid_argument, "holds int32", writer.append(ramp<int>({1})));
  const float last = 7;
  writer.append(std::as_bytes(std::span(&last, 1)));
  writer.commit();
  EXPECT_THAT(open(folder / "m.safetensors").at("w").to_vector<float>(), ElementsAre(0, 1, 2, 7));
}

TEST(Writers, RefuseEarlyAndCarryOn) {
  const Folder folder;
  EXPECT_FAILS(invalid_argument, "format=...", Writer(folder / "m.unknown"));
  Writer writer(folder / "m.npz");
  writer.add("w", ramp({1}));
  EXPECT_FAILS(invalid_argument, "twice", writer.add("w", ramp({1})));
  EXPECT_FAILS(loss, "bfloat16", writer.add("h", ramp({1}).astype(DType::bfloat16)));
  EXPECT_FAILS(cast, "element 256", writer.add("u", ramp({300}).astype(DType::uint8)));
  writer.add("v", ramp({2}));
  writer.commit();
  EXPECT_THAT(names_of(open(folder / "m.npz")), ElementsAre("w", "v"));
  EXPECT_FAILS(file_exists, "force=true", Writer(folder / "m.npz", {.force = false}));
}

}  // namespace
}  // namespace tenfold::test
