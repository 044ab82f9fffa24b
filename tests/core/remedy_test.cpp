#include "fixtures.h"

namespace tenfold::test {
namespace {

std::string in_brackets(const Remedy& remedy) { return '[' + remedy.option + ']'; }

TEST(Remedies, AreFieldsThatAProgramWordsItsOwnWay) {
  const Archive archive = archive_of({{"{}", ramp({2}).astype(DType::bfloat16)}});
  try {
    save_to_buffer(archive, {.format = "npz"});
    FAIL() << "npz took bfloat16";
  } catch (Error& error) {
    EXPECT_THAT(error.remedies(), ElementsAre(Remedy{"dtype", "float32"}, Remedy{"exclude"}));
    const std::string fault = R"(npz cannot hold bfloat16, as in "{}")";
    EXPECT_EQ(error.message(), fault + "; pass dtype=float32 or exclude=...");
    EXPECT_EQ(error.reword(in_brackets).what(),
              R"(tensor "{}": )" + fault + "; pass [dtype] or [exclude]");
  }
}

TEST(Remedies, InWarningsFollowTheExecution) {
  std::vector<std::string> warnings;
  const Execution execution{.warn = [&](auto line) { warnings.emplace_back(line); },
                            .wording = in_brackets};
  save_to_buffer(archive_of({{"w", ramp({1, 32}).quantize("q8_0")}, {"dense", ramp({1, 32})}}),
                 {.format = "zt", .quantize = "q4_0", .execution = execution});
  EXPECT_THAT(warnings, ElementsAre(HasSubstr("(pass [dequantize] too)")));
}

}  // namespace
}  // namespace tenfold::test
