#include "fixtures.h"

namespace tenfold::test {
namespace {

class Convert : public testing::Test {
 protected:
  Convert() {
    Archive archive =
        archive_of({{"a.w", ramp({2, 2})}, {"a.b", ramp({2})}, {"n", ramp<int>({1})}});
    archive.metadata() = {{"old", "1"}, {"kept", "2"}};
    save(archive, source_);
  }

  Folder folder_;
  fs::path source_ = folder_ / "in.safetensors";
  fs::path target_ = folder_ / "out.zt";
};

TEST_F(Convert, SelectsThenRenamesThenEditsAndCasts) {
  convert(source_, target_,
          {.include = {"a.*"},
           .exclude = {"*.b"},
           .rename = {{R"(^a\.(.))", R"(k=\1)"}},
           .meta = {{"old"}, {"x=y", "7", DType::uint16}},
           .save = {.dtype = DType::float16}});
  const Archive result = open(target_);
  EXPECT_THAT(names_of(result), ElementsAre("k=w"));
  EXPECT_EQ(result.at("k=w").dtype(), DType::float16);
  EXPECT_THAT(result.at("k=w").to_vector<float>(), ElementsAre(0, 1, 2, 3));
  EXPECT_EQ(result.metadata(), Attributes({{"kept", "2"}, {"x=y", std::uint16_t{7}}}));
}

TEST_F(Convert, TakesPathsAndArchivesTogether) {
  const Buffer bytes =
      convert_to_buffer({source_, archive_of({{"z", ramp({3})}})}, {.save = {.format = "gguf"}});
  EXPECT_THAT(names_of(open(bytes)), ElementsAre("a.w", "a.b", "n", "z"));
  EXPECT_FAILS(invalid_argument, "source 2 has this name", convert({source_, source_}, target_));
}

TEST_F(Convert, ReplacesATargetOnlyIfForced) {
  write_file(target_, "precious");
  EXPECT_FAILS(file_exists, "force=true",
               convert(source_, target_, {.save = {.dtype = DType::float16}}));
  EXPECT_EQ(read_file(target_), "precious");
  convert(source_, target_, {.force = true});
  EXPECT_EQ(open(target_).size(), 3);
}

TEST_F(Convert, ADryRunWritesNothing) {
  EXPECT_EQ(convert(source_, target_, {.dry_run = true}).files.at(0).tensors.size(), 3);
  EXPECT_THAT(folder_.list(), ElementsAre("in.safetensors"));
}

TEST_F(Convert, HoldsItsSourcesToTheLimits) {
  EXPECT_FAILS(limit, "more tensors", convert(source_, target_, {.limits = {.max_tensors = 2}}));
}

TEST_F(Convert, MergeTakesTheSameEditsAsText) {
  const Archive merged =
      merge({open(source_)}, {.exclude = {"n"}, .rename = {"^a=b"}, .meta = {"old=", "t:int8=3"}});
  EXPECT_THAT(names_of(merged), ElementsAre("b.w", "b.b"));
  EXPECT_EQ(merged.metadata(), Attributes({{"kept", "2"}, {"t", std::int8_t{3}}}));
}

}  // namespace
}  // namespace tenfold::test
