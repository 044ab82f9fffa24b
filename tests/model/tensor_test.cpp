
#include "fixtures.h"

namespace tenfold::test {
namespace {

TEST(Tensors, SizesMustAgree) {
  EXPECT_FAILS(invalid_argument, "needs 24 bytes, but there are 3",
               Tensor(DType::float32, {2, 3}, buffer_of("abc")));
  EXPECT_FAILS(invalid_argument, "too many elements",
               Tensor(DType::uint8, {1ULL << 40, 0, 1ULL << 40}, Buffer()));
  EXPECT_FAILS(invalid_argument, "needs 3 strings", Tensor::from_strings({"a"}, {3}));
  EXPECT_FAILS(invalid_argument, "from_strings", Tensor(DType::string, {1}, buffer_of("a")));
}

TEST(Tensors, AViewNeverCopiesOrConverts) {
  const Buffer bytes(std::vector<float>{1, 2});
  const Tensor tensor(DType::float32, {2}, bytes);
  EXPECT_EQ(static_cast<const void*>(tensor.view<float>().data()), bytes.data());
  EXPECT_FAILS(invalid_argument, "holds float32, not int32", tensor.view<std::int32_t>());
  EXPECT_FAILS(unsupported, "without a copy", tensor.astype(DType::float64).view<double>());
}

TEST(Tensors, MisalignedBytesStillCopyAndCast) {
  const Tensor tensor(DType::float32, {1}, buffer_of(std::string("x\0\0\xc0\x3f", 5)).slice(1, 4));
  EXPECT_FAILS(invalid_argument, "aligned", tensor.view<float>());
  EXPECT_THAT(tensor.to_vector<double>(), ElementsAre(1.5));
}

TEST(Tensors, ReadIntoWantsExactlyTheRightRoom) {
  Value::Bytes room(9);
  EXPECT_FAILS(invalid_argument, "room for 9", ramp({2}).read_into(room));
}

TEST(Tensors, TransformsKeepTies) {
  const Tensor a = ramp({4, 4});
  const Tensor same(DType::float32, {4, 4}, a.bytes());
  const auto derive = [](const Tensor& tensor) {
    return tensor.slice({Slice{.step = 2}}).astype(DType::float16);
  };
  EXPECT_TRUE(derive(a).is_tied_to(derive(same)));
  EXPECT_FALSE(a.is_tied_to(ramp({4, 4})));
  EXPECT_FALSE(a.is_tied_to(a.reshape({16})));
  EXPECT_FALSE(derive(a).slice({0}).is_tied_to(derive(a).slice({1})));
}

TEST(Tensors, AnUnknownLayoutGivesItsPartsAndRefusesTheRest) {
  const Tensor tensor({9}, "acme.tiles/1",
                      {{"tiles", DType::uint8, make_source(buffer_of("abc"))}});
  EXPECT_EQ(read_range(*tensor.part("tiles").source, 0, 3), "abc");
  EXPECT_FAILS(unsupported, "acme.tiles/1", tensor.to_vector<float>());
  EXPECT_FAILS(unsupported, "acme.tiles/1", tensor.slice({0}));
}

TEST(Tensors, StringsSliceLikeNumbers) {
  const Tensor words = Tensor::from_strings({"a", "", "猫", std::string("n\0l", 3)}, {2, 2});
  EXPECT_THAT(words.slice({Slice{.step = -1}, 1}).strings(),
              ElementsAre(std::string("n\0l", 3), ""));
  EXPECT_FAILS(unsupported, "strings()", words.bytes());
}

TEST(Tensors, CsrIsGivenOnlyByACsrTensorWithValidIndices) {
  const auto csr_with = [](std::vector<std::uint32_t> indices) {
    return Tensor(
        {2, 3}, std::string(layouts::csr),
        {{"values", DType::float32, make_source(Buffer(std::vector<float>{5, 7}))},
         {"indices", DType::uint32, make_source(Buffer(std::move(indices)))},
         {"indptr", DType::uint32, make_source(Buffer(std::vector<std::uint32_t>{0, 0, 2}))}});
  };
  EXPECT_EQ(csr_with({0, 2}).csr().indices.view<std::uint32_t>()[1], 2);
  EXPECT_THAT(csr_with({0, 2}).densify().to_vector<float>(), ElementsAre(0, 0, 0, 5, 0, 7));
  EXPECT_FAILS(invalid_file, "rise strictly", csr_with({2, 0}).csr());
  EXPECT_FAILS(invalid_argument, "needs 4 bytes", csr_with({0}));
  EXPECT_FAILS(invalid_argument, "not zt.sparse_coo/1", csr_with({0, 2}).coo());
  EXPECT_FAILS(invalid_argument, "not zt.sparse_csr/1", ramp({2, 3}).csr());
}

TEST(Archives, KeepOrderAndFindByName) {
  Archive archive;
  for (int i = 999; i >= 0; --i) archive.add(std::to_string(i), Tensor::from_vector<int>({i}, {}));
  archive.remove("998");
  archive.replace("5", ramp({2}));
  EXPECT_EQ(names_of(archive)[1], "997");
  EXPECT_THAT(archive.at("123").to_vector<int>(), ElementsAre(123));
  EXPECT_EQ(archive.at("5").size(), 2);
  EXPECT_FAILS(tensor_not_found, "998", archive.at("998"));
  EXPECT_FAILS(invalid_argument, "twice", archive.add("7", ramp({1})));
  EXPECT_EQ(Archive().find("x"), nullptr);
}

}  // namespace
}  // namespace tenfold::test
