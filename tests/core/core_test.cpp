#include "core/dtype.h"
#include "fixtures.h"

namespace tenfold::test {
namespace {

TEST(DTypes, EveryNameParsesBack) {
  for (const auto& row : all_dtypes()) EXPECT_EQ(parse_dtype(to_string(row.dtype)), row.dtype);
}

TEST(DTypes, ShortNamesParseInAnyCase) {
  EXPECT_EQ(parse_dtype("BF16"), DType::bfloat16);
  EXPECT_EQ(parse_dtype("fp16"), DType::float16);
  EXPECT_EQ(parse_dtype("F8_E4M3"), DType::float8_e4m3fn);
  for (const char* name : {"", "f", "f16 fp16", "fp8"})
    EXPECT_FAILS(invalid_argument, "bfloat16", parse_dtype(name));
}

TEST(DTypes, PackedSizesRoundUpAndDoNotOverflow) {
  EXPECT_EQ(packed_size(DType::int4, 3), 2);
  EXPECT_EQ(packed_size(DType::float6_e2m3fn, 5), 4);
  EXPECT_EQ(packed_size(DType::uint2, 1ULL << 63), 1ULL << 61);
  EXPECT_FAILS(invalid_argument, "64 bits", packed_size(DType::float32, 1ULL << 62));
}

TEST(Text, PrintableEscapesWhatWouldSteerATerminal) {
  EXPECT_EQ(printable("größe/重み"), "größe/重み");
  EXPECT_EQ(printable("a\x1b[2J\n\xff\xc2\x9b"), "a\\x1b[2J\\x0a\\xff\\u{9b}");
}

TEST(Text, SizesParseAndPrint) {
  EXPECT_EQ(parse_size("4096"), 4096);
  EXPECT_EQ(parse_size("5GB"), 5'000'000'000);
  EXPECT_EQ(parse_size("1.5 KiB"), 1536);
  for (const char* text : {"", "GB", "-1", "5 parsecs", "nan", "1e30"})
    EXPECT_FAILS(invalid_argument, "not a size", parse_size(text));
  EXPECT_EQ(format_size(999), "999 B");
  EXPECT_EQ(format_size(3'100'000), "3.1 MB");
  EXPECT_EQ(format_size(999'999), "1.0 MB");
}

TEST(Errors, NameTheInnermostFileAndTensor) {
  Error error(ErrorKind::io, "trouble\x07");
  error.in_tensor("w\n").in_file("shard").in_file("index");
  EXPECT_STREQ(error.what(), "shard: tensor \"w\\x0a\": trouble\\x07");
  EXPECT_EQ(error.tensor(), "w\n");
}

TEST(Values, KeepWidthsAndElementTypes) {
  EXPECT_EQ(Value(std::uint16_t{7}).dtype(), DType::uint16);
  EXPECT_NE(Value(std::uint16_t{7}), Value(std::uint32_t{7}));
  EXPECT_NE(Value(Value::Array{}, DType::int8), Value(Value::Array{}, DType::string));
  EXPECT_EQ(Value(std::uint8_t{7}).as_int(), 7);
  EXPECT_FAILS(invalid_argument, "zero or more", Value(-1).as_uint());
  EXPECT_FAILS(invalid_argument, "int64", Value(~std::uint64_t{0}).as_int());
}

TEST(Values, AttributesKeepTheirOrder) {
  Attributes attributes{{"z", 1}, {"a", 2}};
  attributes.set("z", "new");
  attributes.set("m", true);
  EXPECT_EQ(to_json(Value::Map(attributes.begin(), attributes.end())),
            R"({"z":"new","a":2,"m":true})");
  EXPECT_FAILS(invalid_argument, "twice", Attributes{{"k", 1}, {"k", 2}});
}

TEST(Values, JsonIsAsciiAndAlwaysValid) {
  const Value value =
      Value::Array{"é\x1b\xff", std::nan(""), Value::Bytes{std::byte{1}, std::byte{0xab}},
                   Value::Map{{3, Value()}}};
  EXPECT_EQ(to_json(value), R"(["\u00e9\u001b\ufffd","NaN","01ab",{"3":null}])");
}

}  // namespace
}  // namespace tenfold::test
