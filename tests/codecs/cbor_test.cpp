#include "codecs/cbor.h"

#include "core/text.h"
#include "fixtures.h"

namespace tenfold::test {
namespace {

Value decode(std::string_view hex, unsigned max_depth = 8) {
  Value::Bytes bytes;
  for (std::size_t i = 0; i < hex.size(); i += 2)
    bytes.push_back(static_cast<std::byte>(std::stoi(std::string(hex.substr(i, 2)), nullptr, 16)));
  return codecs::cbor::Reader(bytes, max_depth).read_value();
}

std::string encode(const Value& value) {
  return to_hex(tenfold::bytes_of(codecs::cbor::encode(value, 8)));
}

TEST(Cbor, AgreesWithTheExamplesOfRfc8949) {
  using Int = std::int64_t;
  const std::vector<std::pair<Value, std::string>> examples{
      {Int{23}, "17"},
      {Int{24}, "1818"},
      {Int{1000}, "1903e8"},
      {Int{1000000}, "1a000f4240"},
      {~std::uint64_t{0}, "1bffffffffffffffff"},
      {Int{-1000}, "3903e7"},
      {0.0, "f90000"},
      {-0.0, "f98000"},
      {1.5, "f93e00"},
      {65504.0, "f97bff"},
      {100000.0, "fa47c35000"},
      {1.1, "fb3ff199999999999a"},
      {5.960464477539063e-8, "f90001"},
      {0.00006103515625, "f90400"},
      {1.0e+300, "fb7e37e43c8800759c"},
      {-HUGE_VAL, "f9fc00"},
      {std::nan(""), "f97e00"},
      {true, "f5"},
      {Value(), "f6"},
      {"ü", "62c3bc"},
      {Value::Map{{"a", Int{1}}, {"b", Value::Array{Int{2}, Int{3}}}}, "a26161016162820203"}};
  for (const auto& [value, hex] : examples) {
    EXPECT_EQ(encode(value), hex);
    EXPECT_EQ(decode(hex), value) << hex;
  }
}

TEST(Cbor, SortsShorterKeysFirst) {
  EXPECT_EQ(encode(Value::Map{{"aa", 1}, {"z", 2}}), "a2617a0262616101");
}

TEST(Cbor, RejectsWhatIsNotDeterministic) {
  const std::vector<std::pair<std::string, std::string>> cases{{"1817", "shortest"},
                                                               {"1900ff", "shortest"},
                                                               {"fa3fc00000", "shortest"},
                                                               {"fb40f86a0000000000", "shortest"},
                                                               {"f97e01", "shortest"},
                                                               {"9fff", "indefinite"},
                                                               {"c101", "tag"},
                                                               {"f7", "simple"},
                                                               {"f820", "simple"},
                                                               {"a2616201616101", "sorted"},
                                                               {"a2616101616101", "twice"},
                                                               {"0101", "follow"},
                                                               {"61ff", "UTF-8"},
                                                               {"9b7fffffffffffffff", "ends"},
                                                               {"5b7fffffffffffffff", "ends"},
                                                               {"", "ends"}};
  for (const auto& each : cases)
    EXPECT_FAILS(invalid_file, each.second, decode(each.first)) << each.first;
}

TEST(Cbor, NestingIsLimitedBothWays) {
  const Value deep = decode("818101", 2);
  EXPECT_FAILS(invalid_file, "nested", decode("818101", 1));
  EXPECT_EQ(codecs::cbor::encode(deep, 2).size(), 3);
  EXPECT_FAILS(loss, "nested", codecs::cbor::encode(deep, 1));
}

}  // namespace
}  // namespace tenfold::test
