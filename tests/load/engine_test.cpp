// What an inference engine asks for.
#include <array>

#include "fixtures.h"

namespace tenfold::test {
namespace {

template <class T>
std::span<std::byte> bytes_in(std::vector<T>& values) {
  return std::as_writable_bytes(std::span(values));
}

TEST(GgmlTypes, AreTheNumbersOfGgmlsEnum) {
  EXPECT_EQ(ramp({256}).ggml_type(), 0);
  EXPECT_EQ(ramp({256}).astype(DType::bfloat16).ggml_type(), 30);
  EXPECT_EQ(ramp({256}).quantize("q4_k").ggml_type(), 12);
  EXPECT_EQ(ramp<std::uint8_t>({2}).ggml_type(), std::nullopt);
}

TEST(TypedMetadata, ComesAsTheTypeThatIsAskedFor) {
  const Attributes metadata{{"count", 300U},
                            {"eps", 1e-5},
                            {"tokens", Value::Array{"a", "\xff"}},
                            {"rope", Value::Map{{"factor", 8}}}};
  EXPECT_EQ(metadata.at("count").as<int>(), 300);
  EXPECT_EQ(metadata.at("eps").as<float>(), 1e-5F);
  EXPECT_THAT(metadata.at("tokens").as<std::vector<std::string>>(), ElementsAre("a", "\xff"));
  EXPECT_EQ(metadata.at("rope").as<Attributes>().at("factor").as<double>(), 8);
}

TEST(TypedMetadata, ATypeErrorNamesItsKey) {
  Attributes metadata{{"count", 300U}, {"large", 1e300}};
  metadata.set("ids", Value::Array{1, "two"});
  EXPECT_FAILS(invalid_argument, R"("count" is not a string)", metadata.at("count").as_string());
  EXPECT_FAILS(invalid_argument, R"("count" is not an integer that fits uint8)",
               metadata.at("count").as<std::uint8_t>());
  EXPECT_FAILS(invalid_argument, R"("large" is not a number that fits)",
               metadata.at("large").as<float>());
  EXPECT_FAILS(invalid_argument, R"(item 1 of "ids")", metadata.at("ids").as<std::vector<int>>());
}

TEST(TypedMetadata, AWideIntegerBecomesAFloatOnlyExactly) {
  constexpr std::int64_t odd = (std::int64_t{1} << 53) + 1;
  EXPECT_TRUE(Value(odd - 1).with_type(DType::float64));
  EXPECT_FALSE(Value(odd).with_type(DType::float64));
  EXPECT_FALSE(Value(~std::uint64_t{0}).with_type(DType::float64));
}

TEST(Configs, AreReadFromBesideTheWeights) {
  const Folder folder;
  save(archive_of({{"w", ramp({2})}}), folder / "model.safetensors");
  write_file(folder / "config.json", R"({"hidden_size": 64})");
  for (const fs::path& path : {folder.path(), folder / "model.safetensors"})
    EXPECT_EQ(config_of(open(path)).at("hidden_size").as<int>(), 64);
  EXPECT_FAILS(file_not_found, "tokenizer.json", config_of(open(folder.path()), "tokenizer.json"));
  EXPECT_FAILS(file_not_found, "config.json", config_of(Archive()));
}

TEST(ManyTensors, AreReadIntoTheCallersMemory) {
  const Tensor blocks = ramp({2, 32}).quantize("q8_0");
  std::vector<float> dense(3);
  std::vector<char> raw(68);
  read_into(
      std::array{Destination{ramp({3}), bytes_in(dense)}, Destination{blocks, bytes_in(raw)}});
  EXPECT_THAT(dense, ElementsAre(0, 1, 2));
  EXPECT_EQ(raw[33], 127);  // Q8_0 gives a block's largest value the largest code.
  EXPECT_FAILS(invalid_argument, R"(tensor "w": the tensor has 68 bytes)",
               read_into(std::array{Destination{blocks, bytes_in(dense), "w"}}));
}

TEST(RowReaders, GatherRowsOfMappedAndOfComputedTensors) {
  for (const Tensor& table : {ramp({5, 2}), ramp({5, 2}).astype(DType::float16)}) {
    std::vector<double> out(6);
    RowReader(table, DType::float64).gather(std::array<std::uint64_t, 3>{4, 0, 4}, bytes_in(out));
    EXPECT_THAT(out, ElementsAre(8, 9, 0, 1, 8, 9));
  }
}

TEST(RowReaders, GiveWhatDequantizingGives) {
  const Folder folder;
  save(archive_of({{"w", ramp({3, 4352}).quantize("q6_k")}}), folder / "m.gguf");
  const Tensor table = open(folder / "m.gguf").at("w");
  for (const auto dtype : {std::optional(DType::float32), {DType::bfloat16}, {}}) {
    const RowReader reader(table, dtype);
    std::string row(reader.row_bytes(), '\0');
    reader.read(2, std::as_writable_bytes(std::span(row)));
    const Tensor last = table.slice({2});
    EXPECT_TRUE(row == bytes_of(dtype ? last.dequantize(*dtype) : last.part_values("data")));
  }
}

TEST(RowReaders, RefuseWhatDoesNotFit) {
  const RowReader reader(Tensor::from_vector<float>({1, 2, 3, 1e9}, {2, 2}), DType::float16);
  std::vector<std::uint16_t> out(2);
  EXPECT_FAILS(cast, "element 3", reader.read(1, bytes_in(out)));
  EXPECT_FAILS(invalid_argument, "no row 2", reader.read(2, bytes_in(out)));
  EXPECT_FAILS(invalid_argument, "room for 2", reader.read(0, bytes_in(out).first(2)));
}

}  // namespace
}  // namespace tenfold::test
